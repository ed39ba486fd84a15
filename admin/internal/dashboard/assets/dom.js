// Making elements, and bringing the page up to date with them. Strings become text
// nodes and attribute values, and never markup.

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) set(element, name, value);
  element.append(...present(children));
  return element;
}

// Children may be nested in lists, and false leaves one out.
const present = (children) => children.flat(Infinity).filter((child) => child !== false);

function set(element, name, value) {
  // The content security policy allows styles only through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

// show makes the element of that id hold these children. It changes only what differs,
// so that focus, selected text and scrolling outlast each refresh.
export function show(id, ...children) {
  patchChildren(document.getElementById(id), html("div", {}, children));
}

function patchChildren(shown, wanted) {
  const children = [...wanted.childNodes];
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
  const old = [...shown.childNodes];
  children.forEach((child, i) => (old[i] ? patch(old[i], child) : shown.append(child)));
}

function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || shown.nodeType === Node.TEXT_NODE) {
    shown.replaceWith(wanted);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) set(shown, name, value);
  }
  patchChildren(shown, wanted);
}
