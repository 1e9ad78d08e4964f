import { useMemo } from "preact/hooks";
import { count } from "../format";
import type { ShownLine } from "./LogBuffer";
import { rankLabel } from "./sources";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

interface Props {
  line: ShownLine;
  withAttempt: boolean;
  withRole: boolean;
}

export function LogRow({ line, withAttempt, withRole }: Props) {
  // Preact skips an element that it has seen, so a new line does not redraw the thousands above it.
  return useMemo(
    () => (
      <div class="log-line" data-stream={line.stream}>
        <time dateTime={line.at}>{clock.format(new Date(line.at))}</time>
        <span class="log-source">
          {withAttempt && `attempt ${line.attempt} `}
          {rankLabel(line, withRole)}
        </span>
        <span class="log-text">
          {line.stream === "rankyard" && <b>rankyard: </b>}
          {line.text}
          {line.cut > 0 && <i class="muted"> … {count(line.cut, "more character")} in rankyard logs</i>}
        </span>
      </div>
    ),
    [line, withAttempt, withRole],
  );
}
