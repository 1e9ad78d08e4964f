/** Reports whether a spent sign-in link led here, and takes that mark out of the URL. */
export function takeExpiredLinkFlag(): boolean {
  const url = new URL(location.href);
  if (url.searchParams.get("link") !== "expired") return false;
  url.searchParams.delete("link");
  history.replaceState(null, "", url);
  return true;
}
