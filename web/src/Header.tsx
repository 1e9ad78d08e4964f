import { useLocation } from "preact-iso/router";
import { Brand } from "./ui/Brand";
import { Notice } from "./ui/Notice";
import { useAction } from "./ui/useAction";
import "./Header.css";

export function Header({ user, onSignOut }: { user: string; onSignOut: () => Promise<void> }) {
  const onNodes = useLocation().path === "/nodes";
  const signOut = useAction(onSignOut);

  return (
    <header class="header">
      <div class="header-row">
        <Brand />
        <nav aria-label="Pages">
          <a href="/" aria-current={!onNodes}>
            Jobs
          </a>
          <a href="/nodes" aria-current={onNodes}>
            Nodes
          </a>
        </nav>
        <span class="header-user muted">{user}</span>
        <button type="button" disabled={signOut.busy} onClick={() => signOut.run()}>
          Sign out
        </button>
      </div>
      {signOut.error && <Notice tone="bad">You are still signed in. {signOut.error}</Notice>}
    </header>
  );
}
