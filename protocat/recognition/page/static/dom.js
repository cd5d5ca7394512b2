// Building the page. Strings only ever become text nodes, so no word can be taken for markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A word within a sentence, which keeps its direction whatever the word's is. */
export const quoted = (word) => element("span", {}, "“", element("bdi", {}, word), "”");

/** Replace the contents only if they differ, as a screen reader speaks at each change. */
export function write(target, ...parts) {
  const text = parts.map((part) => part.textContent ?? part).join("");
  if (target.textContent !== text) target.replaceChildren(...parts);
}

/** Fill a message in a tone of "good", "warn" or "bad". Without one, it is cleared. */
export function say(id, tone, ...parts) {
  for (const name of ["good", "warn", "bad"]) byId(id).classList.toggle(name, name === tone);
  write(byId(id), ...parts);
}

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function confirmed(action, ...question) {
  const dialog = byId("confirm");
  write(byId("question"), ...question);
  write(byId("confirmed"), action);
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
