import { allOf, api } from "../api/client";
import type { Node } from "../api/types";

export function loadNodes(): Promise<Node[]> {
  return allOf((query) => api.GET("/api/v1/nodes", { params: { query } }));
}

export function isTakingJobs({ state, restriction }: Node): boolean {
  return state === "ready" && !restriction;
}
