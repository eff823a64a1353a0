// Checks the settings against the policy's `defaults`, so that no mistake is ignored.

/**
 * A setting must have its default's kind. A default of `null`, the items of `[]` and the entries
 * of `{}` may be anything. The items of another list must have the kind of its first.
 * @template T
 * @param {string} json
 * @param {T} defaults
 * @returns {T}
 */
export function parse(json, defaults) {
  return /** @type {T} */ (merge(JSON.parse(json), defaults, ""));
}

/**
 * @param {unknown} value
 * @param {unknown} model
 * @param {string} path
 * @returns {unknown}
 */
function merge(value, model, path) {
  if (model === null || model === undefined) return value;
  if (kind(value) !== kind(model)) {
    throw refusal(path, `expected ${kind(model)}, found ${kind(value)}`);
  }
  if (Array.isArray(value) && Array.isArray(model)) {
    // A first item shows what items are like, but its values are no default for the others.
    const wrong = model.length ? value.findIndex((item) => kind(item) !== kind(model[0])) : -1;
    if (wrong < 0) return value;
    throw refusal(`${path}[${wrong}]`, `expected ${kind(model[0])}, found ${kind(value[wrong])}`);
  }
  if (!isMap(value) || !isMap(model)) return value;

  const known = Object.keys(model);
  if (path && known.length === 0) return value;
  const merged = structuredClone(model);
  for (const [key, given] of Object.entries(value)) {
    if (!known.includes(key)) {
      const choices = known.length ? `expected one of: ${known.join(", ")}` : "there are none";
      throw refusal(path, `unknown field \`${key}\`, ${choices}`);
    }
    merged[key] = merge(given, model[key], path ? `${path}.${key}` : key);
  }
  return merged;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isMap(value) {
  return kind(value) === "a map";
}

/** @param {unknown} value */
function kind(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "a map" : `a ${typeof value}`;
}

/**
 * @param {string} path
 * @param {string} problem
 */
function refusal(path, problem) {
  return new Error(`settings.yaml: ${path && `${path}: `}${problem}`);
}
