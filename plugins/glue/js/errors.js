// Turns whatever was thrown into one line for the operator.

// Together they stay under 400 bytes, so that the host's own cut spares the place.
const CAUSE_BYTES = 300;
const PLACE_BYTES = 80;

// The generated bindings, this glue, and libraries.
const NOT_AUTHORED = /(^|\/)(initializer\.js:|\.nodeward\/|node_modules\/)/;

/**
 * The cause, then the innermost place in the author's files.
 * @param {unknown} error
 * @returns {string}
 */
export function describe(error) {
  const cause = shorten(causeOf(error), CAUSE_BYTES);
  const place = isError(error) && placeOf(error);
  return place ? `${cause} (${shorten(place, PLACE_BYTES)})` : cause;
}

/**
 * The bindings have an Error class of their own, so `instanceof` would miss theirs.
 * @param {unknown} value
 * @returns {value is Error}
 */
function isError(value) {
  return Object.prototype.toString.call(value) === "[object Error]";
}

/** @param {unknown} error */
function causeOf(error) {
  try {
    if (isError(error)) return (error.name === "Error" && error.message) || String(error);
    return typeof error === "object" ? JSON.stringify(error) : String(error);
  } catch {
    return "a value was thrown that cannot be printed";
  }
}

/** @param {Error} error */
function placeOf(error) {
  // A frame is `function@file:line:column`.
  for (const frame of String(error.stack).split("\n")) {
    const place = frame.slice(frame.indexOf("@") + 1, frame.lastIndexOf(":"));
    if (place.includes(":") && !NOT_AUTHORED.test(place)) return place;
  }
  return undefined;
}

/**
 * @param {string} text
 * @param {number} bytes
 */
function shorten(text, bytes) {
  const line = text.slice(0, 2 * bytes).replace(/\s+/g, " ").trim().toWellFormed();
  const { read } = new TextEncoder().encodeInto(line, new Uint8Array(bytes));
  return read < line.length ? `${line.slice(0, read)}...` : line;
}
