// A plugin's view, composed again whenever it may look different.

import { useLayoutEffect, useState } from "preact/hooks";
import { call, Failure, isOutage } from "../../node/api.js";
import { extensions } from "../../node/extensions.js";
import { outage } from "../../node/link.js";
import { useAtom } from "../../ui/atom.js";
import { hidden } from "../../ui/hooks.js";

/** Between two requests for one view, however fast it changes. */
const REST_MS = 80;
const RETRY_MS = 2_000;

/** `size` is the one that `plan` was made for.
 * @typedef {{plan?: Mesh.Plan, size?: Mesh.Size, error?: unknown}} Rendering */
/** @typedef {{view?: string, agent?: string, size: Mesh.Size}} Request */

/** Whether the fault is on the way to the plugin, and so may pass. @param {unknown} error */
function mayPass(error) {
  const codes = ["unreachable", "timed_out"];
  return isOutage(error) || (error instanceof Failure && codes.includes(error.code));
}

/** Has one request under way at most, and then makes the latest that is wanted.
 * @param {(rendering: Rendering) => void} show */
function renderer(show) {
  /** @type {Request | null} */
  let wanted = null;
  let [isDirty, isBusy] = [false, false];
  /** @param {Request | null} request */
  return async (request) => {
    [wanted, isDirty] = [request, true];
    if (isBusy) return;
    isBusy = true;
    while (wanted && isDirty) {
      isDirty = false;
      const { size } = wanted;
      let rest = REST_MS;
      try {
        show({ plan: await call("render", wanted), size });
      } catch (error) {
        if (!isOutage(error)) show({ error });
        if (mayPass(error)) [isDirty, rest] = [true, RETRY_MS];
      }
      await new Promise((resume) => setTimeout(resume, rest));
    }
    isBusy = false;
  };
}

/**
 * @param {{view?: string, agent?: string}} address The same for as long as the component lasts.
 * @param {Mesh.Size | null} size Null while the view is out of sight.
 * @param {number} [revision] A pane's.
 */
export function useRendering(address, size, revision) {
  const [rendering, show] = useState(/** @type {Rendering} */ ({}));
  const [want] = useState(() => renderer(show));
  const [{ edition }, isHidden, isCut] = [useAtom(extensions), useAtom(hidden), !!useAtom(outage)];
  useLayoutEffect(() => {
    if (size && !isHidden && !isCut) want({ ...address, size });
    return () => void want(null);
  }, [size?.cols, size?.rows, edition, revision, isHidden, isCut]);
  return rendering;
}
