import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { grouped } from "../collections";
import { quantity, whole } from "../format";
import { useTheme } from "../ui/theme";
import { createPlot, dataOf } from "./plot";
import { colourOf, extentOf, type Marker, nearest, type Picture, type Range, type Series } from "./series";
import "./Chart.css";

interface Props extends Partial<Picture> {
  name: string;
  series: Series[];
  onZoom?(range: Range): void;
}

export function rangeOf(series: Series[], markers: Marker[] = []): Range {
  const [from, to] = extentOf([...series.map(({ x }) => x), markers.map(({ x }) => x)]) ?? [0, 1];
  return from === to ? [from - Math.max(1, from * 1e-9), to + Math.max(1, to * 1e-9)] : [from, to];
}

export function Chart({
  name,
  series,
  onZoom,
  markers = [],
  range = rangeOf(series, markers),
  ...looks
}: Props) {
  const { isTime = false, logScale = false, fromZero = false, format = quantity } = looks;
  const picture: Picture = { series, markers, range, isTime, logScale, fromZero, format };
  const theme = useTheme();
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef({ picture, onZoom });
  latest.current = { picture, onZoom };
  const [pointer, setPointer] = useState<{ x: number; left: number }>();
  const shape = JSON.stringify([isTime, logScale, series.map(({ colour, undone }) => [colour, undone])]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a plot of another shape is made anew
  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const made = createPlot(element, theme, {
      picture: () => latest.current.picture,
      onPoint: setPointer,
      onSelect: latest.current.onZoom && ((chosen) => latest.current.onZoom?.(chosen)),
    });
    plot.current = made;
    const resizes = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    resizes.observe(element);
    return () => {
      resizes.disconnect();
      made.destroy();
    };
  }, [shape, theme]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the pointer's moves must not redraw it
  useLayoutEffect(() => plot.current?.setData(dataOf(latest.current.picture)), [series, range[0], range[1]]);

  const keys = grouped(series, ({ label }) => label);
  return (
    <figure class="chart">
      <div ref={host} class="chart-plot" role="img" aria-label={describe(name, picture)} />
      {pointer && (
        <Readout
          picture={picture}
          {...pointer}
          flipped={pointer.left > (host.current?.clientWidth ?? 0) / 2}
        />
      )}
      {logScale && series.some(({ y }) => y.some((value) => value <= 0)) && (
        <p class="legend">A log scale leaves out values of 0 and below.</p>
      )}
      {keys.length > 1 && (
        <ul class="legend">
          {keys.map(([label, [first]]) => (
            <li key={label}>
              <Swatch {...(first as Series)} />
              {label}
            </li>
          ))}
        </ul>
      )}
    </figure>
  );
}

export function Swatch(series: Pick<Series, "colour" | "undone">) {
  return <span class="swatch" style={{ background: colourOf(series, useTheme()) }} />;
}

function describe(name: string, { series, markers, range, isTime, format }: Picture): string {
  const extent = extentOf(series.flatMap(({ low, high }) => [low, high]));
  const values = extent ? `from ${format(extent[0])} to ${format(extent[1])}` : "with no values";
  const steps = isTime
    ? "over time"
    : `over steps ${range.map((step) => whole(Math.round(step))).join(" to ")}`;
  const marked = grouped(markers, ({ label }) => label).map(([label]) => `; ${label} marked`);
  return `Chart of ${name}, ${values}, ${steps}${marked.slice(0, 5).join("")}`;
}

function Readout({
  picture,
  x,
  left,
  flipped,
}: {
  picture: Picture;
  x: number;
  left: number;
  flipped: boolean;
}) {
  const { series, range, isTime, format } = picture;
  const readings = series.flatMap((one) => {
    const i = nearest(one, x, (range[1] - range[0]) / 100);
    const at = (values: number[]) => values[i as number] as number;
    return i === undefined ? [] : [{ one, x: at(one.x), y: at(one.y), low: at(one.low), high: at(one.high) }];
  });
  const place = readings[0]?.x;
  if (place === undefined) return null;
  return (
    <div class="readout" data-flipped={flipped} style={{ left: `${left}px` }}>
      <span class="muted">
        {isTime ? new Date(place * 1000).toLocaleString() : `Step ${whole(Math.round(place))}`}
      </span>
      {readings.map(({ one, y, low, high }) => (
        <span key={`${one.label} ${one.x[0]}`}>
          <Swatch {...one} />
          {one.label} <b>{format(y)}</b>
          {(low !== y || high !== y) && (
            <span class="muted"> {low === high ? format(low) : `${format(low)} to ${format(high)}`}</span>
          )}
        </span>
      ))}
    </div>
  );
}
