import { render } from "preact";
import { startDevice } from "./node/device.js";
import { followExtensions } from "./node/extensions.js";
import { keepLinked } from "./node/link.js";
import { resumeOutbox } from "./node/outbox.js";
import { enter } from "./node/session.js";
import { App } from "./shell/app.js";
import { dropRepeatedClicks } from "./shell/clicks.js";
import { restoreForm } from "./ui/dialog.js";
import { html } from "./ui/html.js";

startDevice();
await enter();
followExtensions();
keepLinked();
dropRepeatedClicks();
render(html`<${App} />`, document.body);
restoreForm();
resumeOutbox();
