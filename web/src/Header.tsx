import { useLocation } from "preact-iso/router";
import { Brand } from "./ui/Brand";
import { Notice } from "./ui/Notice";
import { setTheme, useTheme } from "./ui/theme";
import { useAction } from "./ui/useAction";
import "./Header.css";

const SECTIONS = [
  { name: "Overview", href: "/", paths: /^\/$/ },
  { name: "Jobs", href: "/jobs", paths: /^\/(jobs|submit|compare)/ },
  { name: "Nodes", href: "/nodes", paths: /^\/nodes/ },
  { name: "API", href: "/reference", paths: /^\/reference/ },
];

export function Header({ user, onSignOut }: { user: string; onSignOut: () => Promise<void> }) {
  const { path } = useLocation();
  const signOut = useAction(onSignOut);
  const other = useTheme() === "dark" ? "light" : "dark";

  return (
    <header class="header">
      <a class="skip" href="#content">
        Skip to the content
      </a>
      <div class="header-row">
        <Brand />
        <nav class="tabs" aria-label="Pages">
          {SECTIONS.map(({ name, href, paths }) => (
            <a key={href} href={href} aria-current={paths.test(path)}>
              {name}
            </a>
          ))}
        </nav>
        <span class="header-user muted">{user}</span>
        <button
          type="button"
          class="quiet"
          aria-label={`Use the ${other} theme`}
          onClick={() => setTheme(other)}
        >
          <span class="half-moon" />
        </button>
        <button type="button" class="quiet" disabled={signOut.busy} onClick={signOut.run}>
          Sign out
        </button>
      </div>
      {signOut.error && <Notice tone="bad">You are still signed in. {signOut.error}</Notice>}
    </header>
  );
}
