// What the pages share. Text enters a page only through `element` and `textContent`, so it is never read as HTML.

/** A new element with these attributes. A child is an element or a string; a false or absent one is left out. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

/** The server's JSON answer. It throws an error with the server's own reason, if it gave one. */
export async function fetchJson(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server did not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with the status ${response.status}.`);
}
