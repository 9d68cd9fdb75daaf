import { render } from "preact";
import { keepLinked } from "./node/link.js";
import { enter } from "./node/session.js";
import { App } from "./shell/app.js";
import { html } from "./ui/html.js";

await enter();
keepLinked();
render(html`<${App} />`, document.body);
