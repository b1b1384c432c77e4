// Runs once in each JavaScript context, before any of the operator's expressions.

/**
 * In plain JavaScript `$tool.parameters.amont > 100` is just `false`, which would let a call through. Here a missing
 * name throws.
 * @param {any} value
 * @param {string} path
 * @returns {any}
 */
function guarded(value, path) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw new RangeError(`${path} is too large for JavaScript to keep exact; use it alone in its expression`);
  }
  if (value === null || typeof value !== "object") return value;
  return new Proxy(value, {
    get(target, key) {
      if (typeof key === "symbol" || key === "toJSON") return target[key];
      if (!(key in target)) throw new ReferenceError(`${path}.${key} is not set`);
      return guarded(target[key], `${path}.${key}`);
    },
    // A `=` written for `==` must not change what the next rule sees.
    defineProperty: refuseChange,
    deleteProperty: refuseChange,
  });
}

/** @returns {never} */
function refuseChange() {
  throw new TypeError("values cannot be changed; to compare, write ===, and to sort, toSorted()");
}

/**
 * A context serves many users, one after another. With everything in it frozen, none can leave anything for the next.
 * @param {any} value
 * @param {Set<unknown>} seen
 * @returns {void}
 */
function freezeDeeply(value, seen) {
  if (Object(value) !== value || seen.has(value)) return;
  seen.add(Object.freeze(value));
  freezeDeeply(Object.getPrototypeOf(value), seen);
  for (const key of Reflect.ownKeys(value)) {
    const { value: inner, get, set } = Object.getOwnPropertyDescriptor(value, key) ?? {};
    for (const part of [inner, get, set]) freezeDeeply(part, seen);
  }
}

/** @type {() => (scope: Record<string, any>) => (source: string) => unknown} */
() => {
  /** @type {Map<string, Function>} */
  const compiled = new Map();
  // Each config that is loaded adds its own, which in the end would fill the context's memory.
  const [mostWeight, weightOfAny] = [3_000_000, 500];
  let weight = 0;
  freezeDeeply(globalThis, new Set());

  return (scope) => {
    const names = Object.create(null);
    for (const name of Object.keys(scope)) {
      Object.defineProperty(names, name, { get: () => guarded(scope[name], name) });
    }
    names.$fromAI = (/** @type {string} */ key) => guarded(scope.$tool.parameters[key], key);
    Object.freeze(names);

    return (source) => {
      let run = compiled.get(source);
      if (!run) {
        run = new Function(`with (arguments[0]) return (() => { "use strict"; return (${source}\n); })();`);
        weight += source.length + weightOfAny;
        if (weight > mostWeight) {
          compiled.clear();
          weight = 0;
        }
        compiled.set(source, run);
      }
      return run(names);
    };
  };
};
