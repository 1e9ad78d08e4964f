import { useMemo } from "preact/hooks";
import type { Job } from "../api/types";
import { distinct } from "../collections";
import { Select } from "../ui/controls";
import { useQuery } from "../ui/useQuery";

export function rankId({ role, rank }: { role: string; rank: number }): string {
  return `${role}/${rank}`;
}

export function hasSeveralRoles(job: Job): boolean {
  return Object.keys(job.spec.roles).length > 1;
}

/** Attempts may differ in size, so no single one lists every rank. */
export function ranksOf(job: Job): string[] {
  return distinct(job.attempts.flatMap(({ ranks }) => ranks.map(rankId)));
}

export function useRankFilter(): { role?: string; rank?: number } {
  const [, role, rank] =
    useQuery()
      .text("rank")
      ?.match(/^(.+)\/(\d{1,9})$/) ?? [];
  return role ? { role, rank: Number(rank) } : {};
}

export function RankFilter({ job }: { job: Job }) {
  const query = useQuery();
  const options = useMemo(
    () =>
      ranksOf(job).map((id): [string, string] => [
        id,
        hasSeveralRoles(job) ? id : `rank ${id.split("/").at(-1)}`,
      ]),
    [job],
  );
  if (options.length < 2) return null;
  return (
    <Select
      label="Rank"
      options={[["", "All ranks"], ...options]}
      value={query.text("rank")}
      onChoose={(rank) => query.set({ rank })}
    />
  );
}
