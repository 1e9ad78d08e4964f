import { Pages } from "./Pages";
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
      return <Pages token={session.token} onSignOut={signOut} />;
  }
}
