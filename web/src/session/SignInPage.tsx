import { useState } from "preact/hooks";
import { Brand } from "../ui/Brand";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { useTitle } from "../ui/useTitle";
import "./SignInPage.css";

interface Props {
  linkExpired: boolean;
  onSignIn(token: string): Promise<void>;
}

export function SignInPage({ linkExpired, onSignIn }: Props) {
  useTitle("Sign in");
  const [token, setToken] = useState("");
  const signIn = useAction(() => onSignIn(token.trim()));

  function submit(event: Event) {
    event.preventDefault();
    signIn.run();
  }

  return (
    <main class="sign-in">
      <Brand />
      <form class="card" onSubmit={submit}>
        <h1>Sign in</h1>
        {linkExpired && <Notice tone="warning">That sign-in link has been used or has expired.</Notice>}
        <label>
          Token
          <input
            type="password"
            autocomplete="off"
            required
            // Anything else cannot be sent in a header.
            pattern="\s*[!-~]+\s*"
            title="A token is one word of plain letters, digits and punctuation."
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        {signIn.error && <Notice tone="bad">{signIn.error}</Notice>}
        <button type="submit" class="primary" disabled={signIn.busy}>
          Sign in
        </button>
        <p class="muted">
          Or run <code>rankyard dashboard</code>, which prints a link that signs you in.
        </p>
      </form>
    </main>
  );
}
