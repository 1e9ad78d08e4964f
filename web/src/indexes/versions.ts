import { api, bodyOf } from "../api/client";
import type { IndexVersion, Job } from "../api/types";
import type { Series } from "../chart/series";
import { seconds, whole } from "../format";
import { toneOf } from "../ui/StateBadge";
import type { Lane, Mark } from "../ui/Timeline";

export const VERSIONS_SHOWN = 300;

type Adopted = IndexVersion & { adopted_at: string; adopted_at_step: number };

export function loadVersions(id: string) {
  return bodyOf(
    api.GET("/api/v1/jobs/{id}/indexes", {
      params: { path: { id }, query: { deleted: true, limit: VERSIONS_SHOWN } },
    }),
  );
}

export function versionName({ attempt, number }: IndexVersion): string {
  return attempt > 0 ? `${attempt}.${number}` : String(number);
}

/** Gives the job's own versions that its trainers have switched to, in that order. */
function adopted(job: Job, versions: IndexVersion[]): Adopted[] {
  return versions
    .filter(
      (version): version is Adopted =>
        version.job === job.id && version.adopted_at !== null && version.adopted_at_step !== null,
    )
    .sort((a, b) => Date.parse(a.adopted_at) - Date.parse(b.adopted_at));
}

export function switchMarks(job: Job, versions: IndexVersion[]): Mark[] {
  return adopted(job, versions).map((version) => ({
    from: Date.parse(version.adopted_at),
    tone: "active",
    description: `${version.index} switched to version ${versionName(version)} at step ${whole(version.adopted_at_step)}`,
  }));
}

export function lanesOf(job: Job, versions: IndexVersion[]): Lane[] {
  const endOf = (attempt: number) => Date.parse(job.attempts[attempt]?.ended_at ?? "") || Date.now();
  const used = adopted(job, versions);
  const uses = used.map((version, i): Mark => {
    const next = used[i + 1];
    return {
      from: Date.parse(version.adopted_at),
      to: next ? Date.parse(next.adopted_at) - next.waited_seconds * 1000 : endOf(job.attempts.length - 1),
      tone: "active",
      text: `v${versionName(version)}`,
      description: `Training with version ${versionName(version)} from step ${whole(version.adopted_at_step)}`,
    };
  });
  const waits = used
    .filter(({ waited_seconds }) => waited_seconds > 0)
    .map((version): Mark => {
      const to = Date.parse(version.adopted_at);
      const description = `Waiting ${seconds(version.waited_seconds)} for version ${versionName(version)}`;
      return { from: to - version.waited_seconds * 1000, to, tone: "warning", text: "wait", description };
    });
  const builds = versions
    .filter((version) => version.job === job.id)
    .map((version): Mark => {
      const from = Date.parse(version.started_at);
      const unfinishedUntil = version.state === "failed" ? from : endOf(version.attempt);
      return {
        from,
        to: version.build_seconds === null ? unfinishedUntil : from + version.build_seconds * 1000,
        tone: version.build_seconds === null ? toneOf(version.state) : "good",
        text: `v${versionName(version)}`,
        description: `Building version ${versionName(version)} from the weights of step ${whole(version.built_at_step)}`,
      };
    });
  return [
    { name: "Trainers", marks: [...uses, ...waits] },
    { name: "Builders", marks: builds },
  ];
}

/** By how many steps the weights in the index are behind: a tooth for each version, and a series for each attempt. */
export function stalenessOf(job: Job, versions: IndexVersion[]): Series[] {
  const used = adopted(job, versions);
  return job.attempts.flatMap(({ number, step: reached }) => {
    const own = used.filter(({ attempt }) => attempt === number);
    const points = own.flatMap(({ adopted_at_step: from, built_at_step: built }, i) => {
      const next = own[i + 1]?.adopted_at_step;
      // A chart has one value for each x, so a tooth ends just before the next begins.
      const to = next === undefined ? (reached ?? from) : next - 0.01;
      return (to > from ? [from, to] : next === undefined ? [from] : []).map(
        (step) => [step, Math.round(step - built)] as const,
      );
    });
    const y = points.map(([, stale]) => stale);
    return points.length > 0
      ? [{ label: "steps behind", colour: 0, x: points.map(([step]) => step), y, low: y, high: y }]
      : [];
  });
}
