// Runs before the operator's expressions. In plain JavaScript `$tool.parameters.amont > 100` is just `false`,
// which would let a call through. Here a missing name throws.

/**
 * @param {any} value
 * @param {string} path
 * @returns {any}
 */
function guarded(value, path) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new RangeError(`${path} is too large for JavaScript to keep exact; pass it as a string`);
  }
  if (value === null || typeof value !== "object") return value;
  return new Proxy(value, {
    get(target, key) {
      if (typeof key === "symbol" || key === "toJSON") return target[key];
      if (!(key in target)) throw new ReferenceError(`${path}.${key} is not set`);
      return guarded(target[key], `${path}.${key}`);
    },
  });
}

/** @type {(scope: Record<string, any>) => void} */
(scope) => {
  for (const [name, value] of Object.entries(scope)) Reflect.set(globalThis, name, guarded(value, name));
  Reflect.set(globalThis, "$fromAI", (/** @type {string} */ key) => guarded(scope.$tool.parameters[key], key));
};
