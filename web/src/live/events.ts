import { useEffect, useState } from "preact/hooks";
import { api, bodyOf } from "../api/client";
import type { ClusterEvent } from "../api/types";
import { followStream } from "./followStream";

/** The stream starts at the present, so each opening means that something may have been missed. */
export type News = ClusterEvent | "opened" | "reopened";

const listeners = new Set<(news: News) => void>();

export function onNews(listener: (news: News) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function tell(news: News) {
  for (const listener of listeners) listener(news);
}

/** Holds the page's one stream of events, since a browser allows only six connections to a host. */
export function useConnection(): { lost: boolean } {
  const [lost, setLost] = useState(false);
  useEffect(() => {
    let opening: News = "opened";
    return followStream({
      open: (signal) => bodyOf(api.GET("/api/v1/events", { parseAs: "stream", signal })),
      onOpen() {
        setLost(false);
        tell(opening);
        opening = "reopened";
      },
      onEvent: ({ data }) => tell(JSON.parse(data)),
      onLost: () => setLost(true),
    });
  }, []);
  return { lost };
}
