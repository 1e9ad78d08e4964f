import { useEffect, useState } from "preact/hooks";
import { duration } from "../format";

const shortTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export function Timestamp({ at }: { at: string }) {
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {shortTime.format(date)}
    </time>
  );
}

/** Counts on while there is no end. */
export function Duration({ from, to }: { from: string | null; to: string | null }) {
  if (!from) return <>–</>;
  return to ? duration(Date.parse(to) - Date.parse(from)) : <Elapsed since={from} />;
}

export function Ago({ at }: { at: string }) {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      <Elapsed since={at} /> ago
    </time>
  );
}

function Elapsed({ since }: { since: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <>{duration(now - Date.parse(since))}</>;
}
