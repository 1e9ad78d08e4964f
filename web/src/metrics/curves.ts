import { allOf, api, bodyOf } from "../api/client";
import type { Axis, CurveLine, MetricName } from "../api/types";
import { type Marker, type Range, type Series, smoothed } from "../chart/series";
import { distinct, grouped } from "../collections";

const OWN_PREFIX = "rankyard/";

export interface CurveRequest {
  name: string;
  axis: Axis;
  range?: Range;
  buckets?: number;
  role?: string;
  rank?: number;
  by_rank?: boolean;
}

export function loadNames(id: string): Promise<MetricName[]> {
  return allOf((query) => api.GET("/api/v1/jobs/{id}/metrics/names", { params: { path: { id }, query } }));
}

export async function loadCurve(
  id: string,
  { range, ...rest }: CurveRequest,
  signal: AbortSignal,
): Promise<CurveLine[]> {
  const query = { ...rest, from: range?.[0], to: range?.[1] };
  return (
    await bodyOf(api.GET("/api/v1/jobs/{id}/metrics/curve", { params: { path: { id }, query }, signal }))
  ).lines;
}

/** Leaves out Rankyard's own, and puts what looks most like the training loss first. */
export function logged(metrics: MetricName[]): MetricName[] {
  const likeness = ({ name }: MetricName) =>
    [/^(train\w*[/_])?loss(_step)?$/i, /loss/i, /./s].findIndex((form) => form.test(name));
  return metrics.filter(({ name }) => !name.startsWith(OWN_PREFIX)).sort((a, b) => likeness(a) - likeness(b));
}

export function seriesOf(line: CurveLine, look: Pick<Series, "label" | "colour">, smoothing: number): Series {
  const { x, mean, low, high, undone } = line;
  return {
    ...look,
    label: undone ? "undone by a restart" : look.label,
    undone,
    x,
    low,
    high,
    y: smoothed(mean, smoothing),
  };
}

/** Gives each role or rank a colour, which it keeps through its attempts. */
export function seriesOfOneJob(name: string, lines: CurveLine[], smoothing: number): Series[] {
  const severalRoles = distinct(lines.map(({ role }) => role)).length > 1;
  const labelOf = ({ role, rank }: CurveLine) => {
    if (rank === null) return severalRoles ? role : name;
    return severalRoles ? `${role}/${rank}` : `rank ${rank}`;
  };
  return grouped(lines, labelOf).flatMap(([label, own], colour) =>
    own.map((line) => seriesOf(line, { label, colour }, smoothing)),
  );
}

export function restartMarkers(lines: CurveLine[]): Marker[] {
  const attempts = grouped(lines, ({ attempt }) => attempt).sort(([a], [b]) => a - b);
  return attempts.slice(1).map(([attempt, own]) => ({
    x: Math.min(...own.flatMap(({ x, not_finite }) => [x[0] ?? Infinity, not_finite[0] ?? Infinity])),
    label: `attempt ${attempt}`,
  }));
}

export function notFiniteMarkers(lines: CurveLine[]): Marker[] {
  return lines.flatMap(({ not_finite }) => not_finite.map((x) => ({ x, label: "NaN or ∞", alarming: true })));
}
