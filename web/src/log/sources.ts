import type { Job } from "../api/types";

interface RankName {
  role: string;
  rank: number;
}

/** Everything that may have written to a job's log. */
export interface Sources {
  attempts: number[];
  ranks: RankName[];
  severalRoles: boolean;
}

export function sourcesOf(job: Job): Sources {
  // Attempts may differ in size, so no single one lists every rank.
  const ranks = new Map(
    job.attempts.flatMap(({ ranks }) => ranks.map((rank) => [rankLabel(rank, true), rank])),
  );
  return {
    attempts: job.attempts.map(({ number }) => number),
    ranks: [...ranks.values()],
    severalRoles: Object.keys(job.spec.roles).length > 1,
  };
}

export function rankLabel({ role, rank }: RankName, withRole: boolean): string {
  return withRole ? `${role}/${rank}` : `rank ${rank}`;
}
