// Checks the settings against the policy's `defaults`, so that no mistake is ignored.

/**
 * A setting must have its default's kind. A default of `null`, the items of `[]` and the entries
 * of `{}` may be anything. The items of another list must have the kind of its first. A number or
 * a boolean will do for a string.
 * @template T
 * @param {string} json
 * @param {T} defaults
 * @returns {T}
 */
export function parse(json, defaults) {
  // The same, with each number and boolean as it was spelt: 1.10 is not "1.1".
  const quoted = json.replace(/"(?:[^"\\]|\\.)*"|(true|false|-?\d[\d.eE+-]*)/g, (token, bare) =>
    bare ? `"${bare}"` : token,
  );
  return /** @type {T} */ (merge(JSON.parse(json), JSON.parse(quoted), defaults, ""));
}

/**
 * @param {unknown} value
 * @param {any} spelling
 * @param {unknown} model
 * @param {string} path
 * @returns {unknown}
 */
function merge(value, spelling, model, path) {
  if (model === null || model === undefined) return value;
  if (typeof model === "string" && typeof spelling === "string") return spelling;
  if (kind(value) !== kind(model)) {
    throw refusal(path, `expected ${kind(model)}, found ${kind(value)}`);
  }
  if (Array.isArray(value) && Array.isArray(model)) {
    if (typeof model[0] === "string") {
      return value.map((item, i) => merge(item, spelling[i], model[0], `${path}[${i}]`));
    }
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
    merged[key] = merge(given, spelling[key], model[key], path ? `${path}.${key}` : key);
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
