import type { Axis } from "../api/types";
import type { Range } from "../chart/series";
import { SearchBox, Segments } from "../ui/controls";
import { useQuery } from "../ui/useQuery";

const MAX_SMOOTHING = 0.99;

/** How charts are drawn. */
export interface View {
  axis: Axis;
  smoothing: number;
  logScale: boolean;
  range?: Range;
  zoom?(range: Range | undefined): void;
}

export function useZoom(fromParameter: string, toParameter: string): Pick<View, "range" | "zoom"> {
  const query = useQuery();
  const [from, to] = [query.number(fromParameter), query.number(toParameter)];
  return {
    range: from !== undefined && to !== undefined && from < to ? [from, to] : undefined,
    zoom: (range) =>
      query.go({
        [fromParameter]: range && Math.floor(range[0]),
        [toParameter]: range && Math.ceil(range[1]),
      }),
  };
}

export function useView(): View {
  const query = useQuery();
  return {
    axis: query.text("axis") === "time" ? "time" : "step",
    smoothing: Math.min(Math.max(query.number("smoothing") ?? 0, 0), MAX_SMOOTHING),
    logScale: query.text("scale") === "log",
    ...useZoom("from", "to"),
  };
}

export function useNameFilter(): (name: string) => boolean {
  const wanted = useQuery().text("name")?.toLowerCase() ?? "";
  return (name) => name.toLowerCase().includes(wanted);
}

export function ViewControls({ withTime }: { withTime?: boolean }) {
  const query = useQuery();
  const { smoothing, logScale } = useView();
  return (
    <>
      <SearchBox label="Filter metrics" value={query.text("name")} onSearch={(name) => query.set({ name })} />
      {withTime && (
        <Segments
          label="Axis"
          parameter="axis"
          resets={["from", "to"]}
          options={[
            [undefined, "Steps"],
            ["time", "Time"],
          ]}
        />
      )}
      <label class="inline-field">
        Smoothing
        <input
          type="range"
          min={0}
          max={MAX_SMOOTHING}
          step={0.03}
          value={smoothing}
          onInput={(event) => query.set({ smoothing: event.currentTarget.valueAsNumber || undefined })}
        />
      </label>
      <label class="inline-field">
        <input
          type="checkbox"
          checked={logScale}
          onChange={() => query.set({ scale: logScale ? undefined : "log" })}
        />
        Log scale
      </label>
    </>
  );
}
