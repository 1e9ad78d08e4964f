import { Route, Router } from "preact-iso/router";
import type { Token } from "./api/types";
import { ComparePage } from "./compare/ComparePage";
import { Header } from "./Header";
import { JobPage } from "./job/JobPage";
import { JobsPage } from "./jobs/JobsPage";
import { useConnection } from "./live/events";
import { NodesPage } from "./nodes/NodesPage";
import { OverviewPage } from "./overview/OverviewPage";
import { ReferencePage } from "./reference/ReferencePage";
import { User } from "./session/user";
import { SubmitPage } from "./submit/SubmitPage";
import { ConnectionBanner } from "./ui/ConnectionBanner";

export function Pages({ token, onSignOut }: { token: Token; onSignOut: () => Promise<void> }) {
  const { lost } = useConnection();
  return (
    <User.Provider value={token}>
      <Header user={token.role === "viewer" ? `${token.user} (viewer)` : token.user} onSignOut={onSignOut} />
      <main class="page" id="content" tabIndex={-1}>
        {lost && <ConnectionBanner />}
        <Router onRouteChange={keepFocus}>
          <Route path="/" component={OverviewPage} />
          <Route path="/jobs" component={JobsPage} />
          <Route path="/jobs/:id/:tab?" component={JobPage} />
          <Route path="/submit" component={SubmitPage} />
          <Route path="/compare" component={ComparePage} />
          <Route path="/nodes" component={NodesPage} />
          <Route path="/reference" component={ReferencePage} />
        </Router>
      </main>
    </User.Provider>
  );
}

/** The link that had the focus may have gone with its page. */
function keepFocus() {
  if (document.activeElement === document.body)
    document.getElementById("content")?.focus({ preventScroll: true });
}
