import type { JobSummary, MetricName } from "../api/types";

export interface Alert {
  kind: string;
  message: string;
}

/** Adds to the server's alerts a loss that is no longer a finite number, which JSON gives as text. */
export function alertsOf({ activity }: JobSummary, loss?: MetricName): Alert[] {
  if (!activity) return [];
  const hasDiverged = loss && /loss/i.test(loss.name) && typeof loss.latest === "string";
  return hasDiverged
    ? [...activity.alerts, { kind: "diverged", message: `its ${loss.name} is ${loss.latest}` }]
    : activity.alerts;
}
