import { Route, Router } from "preact-iso/router";
import { Header } from "./Header";
import { JobPage } from "./job/JobPage";
import { JobsPage } from "./jobs/JobsPage";
import { NodesPage } from "./nodes/NodesPage";
import { SignInPage } from "./session/SignInPage";
import { useSession } from "./session/useSession";
import { ConnectionBanner } from "./ui/ConnectionBanner";

export function App({ linkExpired }: { linkExpired: boolean }) {
  const { session, signIn, signOut } = useSession(linkExpired);

  switch (session.status) {
    case "checking":
      return null;
    case "unreachable":
      return <ConnectionBanner />;
    case "signed-out":
      return <SignInPage linkExpired={session.linkExpired} onSignIn={signIn} />;
    case "signed-in":
      return (
        <>
          <Header user={session.user} onSignOut={signOut} />
          <main class="page">
            <Router>
              <Route path="/" component={JobsPage} />
              <Route path="/jobs/:id" component={JobPage} />
              <Route path="/nodes" component={NodesPage} />
            </Router>
          </main>
        </>
      );
  }
}
