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
    let lastId: number | undefined;
    return followStream({
      open(signal, afterRest) {
        const params = { query: { after: afterRest ? lastId : undefined } };
        return bodyOf(api.GET("/api/v1/events", { params, parseAs: "stream", signal }));
      },
      onOpen(afterRest) {
        if (afterRest) return;
        setLost(false);
        tell(opening);
        opening = "reopened";
      },
      onId(id) {
        lastId = Number(id);
      },
      onEvent: ({ data }) => tell(JSON.parse(data)),
      onLost: () => setLost(true),
    });
  }, []);
  return { lost };
}
