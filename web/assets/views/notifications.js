// A paired device's consent to be notified of what needs a person.

import { useState } from "preact/hooks";
import { device, mustInstall, refresh, turnOff, turnOn } from "../node/device.js";
import { useAtom } from "../ui/atom.js";
import { inform } from "../ui/dialog.js";
import { html } from "../ui/html.js";
import { Button, Said, Trouble, Warning } from "../ui/parts.js";
import { complain } from "../ui/toast.js";

/** Set once the person has said no. */
const DECLINED = "declined notifications";

const ABOUT = `Get a notification when an approval, a question or a stalled agent needs you, even
  while this page is closed.`;
const INSTALL = `On an iPhone or iPad, only the installed page can notify you. Choose Share and then
  Add to Home Screen, open tabmesh from there, and give it a new code from \`tabmesh web pair\``;

/** On the overview, until the person has said yes or no. It comes back if the subscription ends. */
export function NotificationsOffer() {
  const it = useAtom(device);
  const [, redraw] = useState({});
  if (!it || it.isOn || localStorage.getItem(DECLINED)) return null;
  const decline = () => {
    localStorage.setItem(DECLINED, "yes");
    redraw({});
  };
  return html`
    <section class="card notifications" aria-label="Notifications">
      <${Switch}><${Button} look="plain" label="Not now" onClick=${decline} /><//>
    </section>`;
}

/** In the sidebar of a paired device. */
export function NotificationsButton() {
  const it = useAtom(device);
  const open = () => {
    refresh().catch(complain);
    inform(`Notifications on ${it?.name}`, html`<div class="notifications"><${Switch} /></div>`);
  };
  return it && html`<${Button} look="quiet" icon="bell" label="Notifications" onClick=${open} />`;
}

/** @param {{children?: import("../ui/html.js").Children}} props */
function Switch({ children }) {
  const { isOn, push_error } = useAtom(device) ?? {};
  const [error, setError] = useState(/** @type {unknown} */ (null));
  const [isBusy, setBusy] = useState(false);
  const flip = () => {
    if (isOn) localStorage.setItem(DECLINED, "yes");
    else localStorage.removeItem(DECLINED);
    setError(null);
    setBusy(true);
    (isOn ? turnOff() : turnOn()).catch(setError).finally(() => setBusy(false));
  };
  const button = html`
    <${Button} look=${isOn ? "" : "primary"} icon="bell" disabled=${isBusy} onClick=${flip}
      label="Turn ${isOn ? "off" : "on"} notifications" />`;
  return html`
    <p>${mustInstall ? html`<${Said} text=${INSTALL} />` : isOn ? "They are on." : ABOUT}</p>
    ${push_error && !error && html`<${Warning}><${Said} text=${push_error} /><//>`}
    ${error && html`<${Trouble} error=${error} />`}
    <div class="actions">${!mustInstall && button}${children}</div>`;
}
