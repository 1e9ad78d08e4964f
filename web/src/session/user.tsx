import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Token } from "../api/types";

/** Whoever is signed in. */
export const User = createContext<Pick<Token, "user" | "role">>({ user: "", role: "viewer" });

/** Whether they may act on the jobs of an owner, who by default is themselves. */
export function useControls(owner?: string): boolean {
  const { user, role } = useContext(User);
  return role === "admin" || (role === "member" && (owner ?? user) === user);
}

export function useIsAdmin(): boolean {
  return useContext(User).role === "admin";
}

/** Leaves out what the server would refuse. */
export function IfInControl({ owner, children }: { owner?: string; children: ComponentChildren }) {
  return useControls(owner) ? children : null;
}
