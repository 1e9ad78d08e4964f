import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

const STORAGE_KEY = "rankyard-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(theme: Theme) => void>();

const systemTheme = (): Theme => (systemIsDark.matches ? "dark" : "light");
const currentTheme = () => (localStorage.getItem(STORAGE_KEY) as Theme | null) ?? systemTheme();

function apply() {
  document.documentElement.dataset.theme = currentTheme();
  for (const listener of listeners) listener(currentTheme());
}

apply();
systemIsDark.addEventListener("change", apply);

/** Choosing the system's theme goes back to following the system. */
export function setTheme(theme: Theme) {
  if (theme === systemTheme()) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, theme);
  apply();
}

export function useTheme(): Theme {
  const [theme, setOwnTheme] = useState(currentTheme);
  useEffect(() => {
    listeners.add(setOwnTheme);
    return () => void listeners.delete(setOwnTheme);
  }, []);
  return theme;
}
