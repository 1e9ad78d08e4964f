import type { Page } from "@playwright/test";
import { expect, test } from "./support/fixtures";

const heading = (page: Page) => page.getByRole("heading", { level: 1 });

async function signIn(page: Page, token: string) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

test("only a user's token signs in, and signing out lasts", async ({ page, cluster }) => {
  await page.goto("/nodes");
  await signIn(page, "wrong");
  await expect(page.getByRole("alert")).toContainText("unknown or has been revoked");
  await signIn(page, await cluster.createToken("machines", "--agent"));
  await expect(page.getByRole("alert")).toContainText("agent's token");

  const token = await cluster.createToken("ada");
  await signIn(page, ` ${token} `);
  await expect(heading(page)).toHaveText("Nodes");
  await expect(page.getByRole("banner")).toContainText("ada");
  expect(JSON.stringify(await page.context().storageState())).not.toContain(token);

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(heading(page)).toHaveText("Sign in");
  await page.reload();
  await expect(heading(page)).toHaveText("Sign in");
});

test("a link signs in once", async ({ page, otherBrowser, cluster }) => {
  const id = await cluster.run("linked", "true");
  const link = await cluster.rankyard("dashboard", id);
  await page.goto(link);
  await expect(heading(page)).toHaveText("linked");

  await otherBrowser.goto(link);
  await expect(otherBrowser.getByRole("alert")).toContainText("has been used or has expired");
  await expect(otherBrowser).toHaveURL(`${cluster.url}/jobs/${id}`);

  await page.goto(link);
  await expect(heading(page)).toHaveText("linked");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a revoked token returns to sign-in", async ({ page, cluster }) => {
  await page.goto("/");
  await signIn(page, await cluster.createToken("leaver"));
  await expect(heading(page)).toHaveText("Overview");
  await cluster.rankyard("tokens", "revoke", "leaver");
  await expect(heading(page)).toHaveText("Sign in");
});

test("nobody is offered what their role forbids", async ({ page, cluster }) => {
  const id = await cluster.run("theirs", cluster.gate().wait);
  for (const role of ["viewer", "member"]) {
    await page.goto("/");
    await signIn(page, await cluster.createToken(`a-${role}`, "--role", role));
    await expect(heading(page)).toHaveText("Overview");
    await expect(page.getByRole("link", { name: "New job" })).toHaveCount(role === "member" ? 1 : 0);
    await page.goto(`/jobs/${id}/files`);
    await expect(page.getByRole("main")).toContainText("Only a job's owner and admins");
    await expect(page.getByRole("button", { name: "Cancel job" })).toHaveCount(0);
    await page.goto("/nodes");
    await expect(page.getByRole("main")).toContainText("local-1");
    await expect(page.getByRole("button", { name: /Cordon|Drain|Make the command/ })).toHaveCount(0);
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(heading(page)).toHaveText("Sign in");
  }
});

test("the session is out of reach of scripts and of other origins", async ({ dashboard: page }) => {
  const answer = await page.goto("/");
  expect(answer?.headers()["content-security-policy"]).toMatch(/^default-src 'self'; (?!.*unsafe)/);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  const foreign = await page.request.post("/api/v1/nodes/local-0/cordon", {
    headers: { Origin: "http://127.0.0.1:1" },
  });
  expect(foreign.status()).toBe(403);
});
