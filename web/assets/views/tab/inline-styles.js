// xterm.js writes <style> elements and style attributes, which the page's policy forbids. The
// policy stays strict, and these take the same rules through the CSS object model instead.

class AdoptedStyle extends HTMLElement {
  #sheet = new CSSStyleSheet();

  /** @param {string} rules */
  set textContent(rules) {
    this.#sheet.replaceSync(rules);
    if (!document.adoptedStyleSheets.includes(this.#sheet))
      document.adoptedStyleSheets.push(this.#sheet);
  }

  remove() {
    super.remove();
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((it) => it !== this.#sheet);
  }
}
customElements.define("adopted-style", AdoptedStyle);

const createElement = document.createElement.bind(document);
/** @param {string} tag @param {ElementCreationOptions} [options] */
document.createElement = (tag, options) =>
  createElement(tag === "style" ? "adopted-style" : tag, options);

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};
