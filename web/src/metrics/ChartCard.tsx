import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Chart, rangeOf } from "../chart/Chart";
import type { Marker, Range, Series } from "../chart/series";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import type { View } from "./view";
import "./ChartCard.css";

// So that a glance elsewhere does not load it anew.
const LINGER_MS = 5000;

interface Props<T> {
  title: string;
  note?: string;
  actions?: ComponentChildren;
  view: View;
  /** Changes whenever there may be new points, or others are wanted. */
  version: unknown[];
  load(signal: AbortSignal): Promise<T>;
  draw(data: T): { series: Series[]; markers: Marker[] };
  format?(value: number): string;
  fromZero?: boolean;
}

/** A live chart, which loads and draws nothing while it is far from the screen. */
export function ChartCard<T>(props: Props<T>) {
  const card = useRef<HTMLElement>(null);
  const [isNear, setIsNear] = useState(false);
  useEffect(() => {
    let leaving: ReturnType<typeof setTimeout> | undefined;
    function look(seen: IntersectionObserverEntry[]) {
      clearTimeout(leaving);
      if (seen.at(-1)?.isIntersecting) setIsNear(true);
      else leaving = setTimeout(() => setIsNear(false), LINGER_MS);
    }
    const watch = new IntersectionObserver(look, { rootMargin: "600px" });
    if (card.current) watch.observe(card.current);
    return () => {
      clearTimeout(leaving);
      watch.disconnect();
    };
  }, []);

  return (
    <section ref={card} class="card chart-card" aria-label={props.title}>
      {isNear ? <Loaded {...props} /> : <Heading {...props} />}
    </section>
  );
}

function Heading({ title, note, actions }: Pick<Props<unknown>, "title" | "note" | "actions">) {
  return (
    <div class="chart-heading">
      <h2 title={title}>{title}</h2>
      <span class="muted">{note}</span>
      <div class="actions">{actions}</div>
    </div>
  );
}

function Loaded<T>({ title, note, actions, view, version, load, draw, format, fromZero }: Props<T>) {
  const { axis, range, zoom, smoothing, logScale } = view;
  // What was loaded comes with its axis, since it is still shown while the next is on its way.
  const live = useLive([axis, range], async (signal) => ({ axis, range, curves: await load(signal) }), {
    keepPrevious: true,
  });
  useReloadOnChange(live.reload, JSON.stringify(version));
  // biome-ignore lint/correctness/useExhaustiveDependencies: only these change the drawing
  const drawn = useMemo(() => live.data && draw(live.data.curves), [live.data, smoothing]);
  const shown = range ?? (drawn && rangeOf(drawn.series, drawn.markers));

  return (
    <>
      <Heading
        title={title}
        note={note}
        actions={
          <>
            {zoom && shown && <ZoomButtons shown={shown} isZoomed={Boolean(range)} zoom={zoom} />}
            {actions}
          </>
        }
      />
      <LiveView live={live}>
        {(loaded) => (
          <Chart
            name={title}
            series={drawn?.series ?? []}
            markers={drawn?.markers}
            range={loaded.range}
            isTime={loaded.axis === "time"}
            {...{ logScale, format, fromZero }}
            onZoom={zoom}
          />
        )}
      </LiveView>
    </>
  );
}

/** Unlike a new key, this lets a load that is under way finish. */
function useReloadOnChange(reload: () => void, version: string) {
  const loaded = useRef(version);
  useEffect(() => {
    if (loaded.current !== version) reload();
    loaded.current = version;
  });
}

function ZoomButtons({
  shown,
  isZoomed,
  zoom,
}: {
  shown: Range;
  isZoomed: boolean;
  zoom(range?: Range): void;
}) {
  const [from, to] = shown;
  const quarter = (to - from) / 4;
  const button = (label: string, sign: string, range: Range | undefined) => (
    <button type="button" class="small quiet" aria-label={label} title={label} onClick={() => zoom(range)}>
      {sign}
    </button>
  );
  return (
    <>
      {isZoomed && button("Reset the zoom", "Reset", undefined)}
      {isZoomed && button("Earlier", "←", [from - 2 * quarter, to - 2 * quarter])}
      {isZoomed && button("Later", "→", [from + 2 * quarter, to + 2 * quarter])}
      {isZoomed && button("Zoom out", "−", [from - 2 * quarter, to + 2 * quarter])}
      {button("Zoom in", isZoomed ? "+" : "Zoom", [from + quarter, to - quarter])}
    </>
  );
}
