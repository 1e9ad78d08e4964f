import { useEffect, useState } from "preact/hooks";
import { api, bodyOf, isRefusal, onUnauthorized } from "../api/client";
import type { Token } from "../api/types";
import { RETRY_MS, sleep } from "../live/waiting";

type Session =
  | { status: "checking" | "unreachable" }
  | { status: "signed-out"; linkExpired: boolean }
  | { status: "signed-in"; token: Token };

const SIGNED_OUT: Session = { status: "signed-out", linkExpired: false };

async function currentSession(): Promise<Session> {
  return { status: "signed-in", token: await bodyOf(api.GET("/api/v1/session")) };
}

export function useSession(linkExpired: boolean) {
  const [session, setSession] = useState<Session>({ status: "checking" });

  useEffect(
    () => onUnauthorized(() => setSession((last) => (last.status === "signed-in" ? SIGNED_OUT : last))),
    [],
  );

  useEffect(() => {
    async function check() {
      for (;;) {
        try {
          return setSession(await currentSession());
        } catch (error) {
          if (isRefusal(error)) return setSession({ status: "signed-out", linkExpired });
          setSession({ status: "unreachable" });
          await sleep(RETRY_MS);
        }
      }
    }
    check();
  }, [linkExpired]);

  async function signIn(token: string) {
    await api.POST("/api/v1/session", { headers: { Authorization: `Bearer ${token}` } });
    setSession(await currentSession());
  }

  async function signOut() {
    await api.DELETE("/api/v1/session");
    setSession(SIGNED_OUT);
  }

  return { session, signIn, signOut };
}
