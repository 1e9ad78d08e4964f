import { useMemo } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { api, bodyOf, randomKey } from "../api/client";
import type { JobSpec } from "../api/types";
import { useAction } from "../ui/useAction";

/** Submits a draft and opens its job. Trying the same draft twice makes one job. */
export function useSubmission<Draft>(draft: Draft, specOf: (draft: Draft) => Promise<JobSpec>) {
  const { route } = useLocation();
  // biome-ignore lint/correctness/useExhaustiveDependencies: each draft gets a key of its own
  const key = useMemo(randomKey, [draft]);
  const action = useAction(async () => {
    const call = api.POST("/api/v1/jobs", {
      params: { header: { "Idempotency-Key": key } },
      body: await specOf(draft),
    });
    route(`/jobs/${(await bodyOf(call)).id}`);
  });

  function onSubmit(event: Event) {
    event.preventDefault();
    action.run();
  }

  return { ...action, onSubmit };
}
