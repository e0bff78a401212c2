// Loaded into every Node process of a check. In a test runner it reports single tests; elsewhere it does nothing.
// It needs no variable but NODE_OPTIONS, since Turborepo passes on few others. It runs on any Node from 12.
"use strict";
const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

// Taken now, since a test may leave them mocked.
const { existsSync, writeFileSync } = fs;
const { stringify } = JSON;
const START = process.cwd();
const WRAPPER = path.join(__dirname, "bin");
const REPORT = path.join(__dirname, "../reports", `${process.pid}-${process.hrtime().join("-")}`);

function checkout(folder) {
  if (existsSync(path.join(folder, ".git"))) return folder;
  return folder === path.dirname(folder) ? START : checkout(path.dirname(folder));
}

// Returns a function that records a test, or with no titles a whole file.
function reporting(runner, atExit = () => {}) {
  const root = checkout(START);
  const tests = [];
  const record = (file, titles, verdict) => {
    const absolute = file && (file.startsWith("file:") ? fileURLToPath(file) : path.resolve(START, file));
    tests.push([[path.relative(root, absolute || START), titles.join(" > ")].filter(Boolean).join("::"), verdict]);
  };
  const save = safely(() => writeFileSync(`${REPORT}.json`, stringify({ runner, tests })));
  process.on("exit", safely((code) => (atExit(code, tests), save())));
  return Object.assign(record, { save, tests });
}

// A fault here costs the report, and must not fail the tests.
function safely(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch (error) {
      return undefined;
    }
  };
}

function spy(object, method, listener) {
  // An inherited method is looked up each time, since `domain` and others replace EventEmitter's.
  const owner = Object.prototype.hasOwnProperty.call(object, method) ? { [method]: object[method] } : Object.getPrototypeOf(object);
  const heard = safely(listener);
  const value = function (...args) {
    heard.apply(this, args);
    return owner[method].apply(this, args);
  };
  Object.defineProperty(object, method, { value, writable: true, configurable: true });
}

// Neither a runner's workers nor the programs that its tests start are to report.
function leaveEnvironment() {
  // Yarn and nyc take the variable apart and write it again, with other quotes.
  const own = / ?--require[ =]("[^"]*\.checks\/hooks\/node\.cjs"|\S*\.checks\/hooks\/node\.cjs)/;
  const options = (process.env.NODE_OPTIONS || "").replace(own, "");
  if (options.trim()) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  if (process.env.PATH) process.env.PATH = process.env.PATH.split(":").filter((each) => each !== WRAPPER).join(":");
}

// Yarn starts scripts with a `node` of its own, so ours could not give the hook back to one that sets NODE_OPTIONS.
function yarn() {
  spy(require("child_process").ChildProcess.prototype, "spawn", ({ envPairs }) => {
    envPairs.forEach((pair, at) => {
      if (pair.startsWith("PATH=") && pair.includes(WRAPPER)) envPairs[at] = `PATH=${WRAPPER}:${pair.slice(5)}`;
      if (pair.startsWith("NODE_OPTIONS=") && !pair.includes(__dirname)) envPairs[at] += ` --require "${__filename}"`;
    });
  });
}

function hasOption(pattern) {
  return process.argv.slice(2).some((word) => pattern.test(word));
}

// In place of any option that would stop the run at its first failure.
function addOptions(...options) {
  const isBail = (word) => /^(-b|--bail(=.*)?)$/.test(word);
  const own = process.argv.slice(2).filter((word, at, all) => !isBail(word) && !(/^\d+$/.test(word) && isBail(all[at - 1])));
  own.splice(own.includes("--") ? own.indexOf("--") : own.length, 0, ...options);
  process.argv.splice(2, Infinity, ...own);
}

function jest() {
  leaveEnvironment();
  const reporters = hasOption(/^--reporters(=|$)/) ? [] : ["--reporters=default"];
  addOptions("--bail=0", ...reporters, `--reporters=${path.join(__dirname, "jest.cjs")}`);
  process[Symbol.for("signalbox.record")] = reporting("jest");
}

function vitest() {
  leaveEnvironment();
  if (/^(bench|list|init|-v|--version|-h|--help)$/.test(process.argv[2])) return;
  const reporters = hasOption(/^--reporters?(=|$)/) ? [] : ["--reporter=default"];
  addOptions(...reporters, `--reporter=${path.join(__dirname, "vitest.mjs")}`);
  process[Symbol.for("signalbox.record")] = reporting("vitest");
}

// The last reporter that is named counts. The host reads the TAP from the output.
function tap() {
  leaveEnvironment();
  addOptions("--reporter=tap");
}

function mocha(folder) {
  const exported = require(folder);
  const Mocha = exported.Runner && exported.prototype ? exported : exported.default || exported.Mocha;
  const record = reporting("mocha");
  const entries = new Map();
  const unloadable = new Set();
  let first; // any later runner is a test's own

  const note = (test, verdict) => {
    if (entries.has(test)) {
      if (verdict === "failed") entries.get(test)[1] = verdict; // it can fail after it has passed
      return;
    }
    const file = test.file || test.parent.file;
    const titles = [];
    // Only this file's suites, since a file that threw inside `describe` leaves later ones nested in it.
    for (let at = test; at; at = at.parent) if (at === test || at.file === file) titles.unshift(at.title);
    const isFromWorker = typeof test.parent.title !== "string"; // with --parallel
    record(file, unloadable.has(test) ? [] : isFromWorker ? [test.fullTitle()] : titles.filter(Boolean), verdict);
    entries.set(test, record.tests[record.tests.length - 1]);
  };
  spy(Mocha.Runner.prototype, "emit", function (event, test) {
    first = first || this;
    if (this !== first) return;
    if (event === "start") leaveEnvironment(); // no sooner, since Mocha may start itself again with options for Node
    else if (event === "pass") note(test, "passed");
    else if (event === "fail") note(test, "failed");
    else if (event === "pending") note(test, "skipped");
    // A filter, such as `--grep` or `.only`, must not turn a file that cannot be loaded into a pass.
    else if (event === "end") for (const each of unloadable) if (!entries.has(each)) this.fail(each, each.loadError);
  });

  const bail = Mocha.Suite.prototype.bail;
  Mocha.Suite.prototype.bail = function (...args) {
    return args.length ? bail.call(this, false) : false;
  };

  // Mocha gives up at the first file that it cannot load. One at a time, each such file becomes a failing test.
  const addFailure = (instance, file, loadError) => {
    const test = new Mocha.Test(`${path.relative(START, file)} could not be loaded`, () => {
      throw loadError;
    });
    instance.suite.addTest(Object.assign(test, { file, loadError }));
    unloadable.add(test);
  };
  const { loadFiles, loadFilesAsync } = Mocha.prototype;
  Mocha.prototype.loadFiles = function (done) {
    if (first) return loadFiles.call(this, done);
    const files = this.files;
    for (const file of files) {
      try {
        loadFiles.call(Object.assign(this, { files: [file] }));
      } catch (error) {
        addFailure(this, file, error);
      }
    }
    this.files = files;
    return done && done();
  };
  if (!loadFilesAsync) return;
  Mocha.prototype.loadFilesAsync = async function (...args) {
    if (first) return loadFilesAsync.apply(this, args);
    const files = this.files;
    for (const file of files) {
      const loading = loadFilesAsync.apply(Object.assign(this, { files: [file] }), args);
      await loading.catch((error) => addFailure(this, file, error));
    }
    this.files = files;
  };
}

// AVA takes no second reporter, so this listens to what its workers tell it.
function ava() {
  leaveEnvironment();
  const record = reporting("ava");
  const listen = (worker, fileOf) => {
    let hasFailed = false;
    const fail = (titles) => (hasFailed = true, record(fileOf(), titles, "failed"));
    spy(worker, "emit", (event, message) => {
      const { type, title, skip, todo, knownFailing } = (event === "message" && message.ava) || {};
      if (type === "test-passed") record(fileOf(), [title], knownFailing ? "skipped" : "passed");
      else if (type === "selected-test" && (skip || todo)) record(fileOf(), [title], "skipped");
      else if (type === "test-failed" || type === "hook-failed") fail([title]);
      else if (/^(uncaught-exception|unhandled-rejection|internal-error|missing-ava-import)$/.test(type) && !hasFailed) fail([]);
    });
  };
  const threads = require("worker_threads");
  threads.Worker = class extends threads.Worker {
    constructor(script, options) {
      super(script, options);
      safely(() => options.workerData.options.file && listen(this, () => options.workerData.options.file))();
    }
  };
  const children = require("child_process");
  const fork = children.fork;
  children.fork = (...args) => {
    const child = fork(...args);
    let file;
    spy(child, "send", (message) => (file = file || message.ava.options.file));
    listen(child, () => file);
    return child;
  };
  require("module").syncBuiltinESMExports();
}

// In the process of one test file, because newer versions of `node --test` load no hook themselves.
function nodeTest(file, isChild) {
  let record, isParent;
  const begin = () => {
    leaveEnvironment();
    record = reporting("node:test", (code, tests) => {
      if (!(code || process.exitCode) && !tests.length) record(file, [], "passed");
      else if ((code || process.exitCode) && !tests.some(([, verdict]) => verdict === "failed")) record(file, [], "failed");
    });
  };
  if (isChild) {
    begin();
    record(file, [], "failed"); // stands if the process is killed
    record.save();
    record.tests.pop();
  }
  const titles = [];
  spy(require("stream").Readable.prototype, "emit", (event, test) => {
    if (typeof event !== "string" || !event.startsWith("test:") || typeof test.nesting !== "number") return;
    const isFile = test.nesting === 0 && /\.[cm]?[jt]sx?$/.test(test.name) && existsSync(path.resolve(START, test.name));
    if (!record && isFile && file) isParent = true; // a script that calls `run`, whose children report for themselves
    if (isParent) return;
    if (!record) begin();
    if (event === "test:start") titles.splice(test.nesting, Infinity, test.name);
    if (event !== "test:pass" && event !== "test:fail") return;
    const { type, error } = test.details || {};
    const isOwnFailure = event === "test:fail" && !(error && error.failureType === "subtestsFailed");
    if (type === "suite" && !isOwnFailure && !test.skip) return;
    const verdict = test.skip || test.todo || test.expectFailure ? "skipped" : event === "test:pass" ? "passed" : "failed";
    const own = isFile && !file ? [] : [...titles.slice(0, test.nesting), test.name];
    record(isChild ? file : test.file || file, own, verdict);
    if (process._exiting) record.save(); // node:test reports unfinished tests in an exit listener after ours
  });
}

safely(() => {
  if (!require("worker_threads").isMainThread) return;
  if (process.execArgv.includes("--test")) return /isolation[= ]none/.test(process.execArgv.join(" ")) && nodeTest("", false);
  // Before version 15, nyc puts a script of its own in Node's place, and that loads the real one.
  const isWrapped = /node-spawn-wrap-[^/]*\/node$/.test(process.argv[1]);
  const named = isWrapped ? process.argv.slice(2).find((word) => !word.startsWith("-")) : process.argv[1];
  const script = safely(fs.realpathSync)(named) || named;
  const inMocha = /^(.*\/node_modules\/mocha)\/(bin\/_?mocha|lib\/cli\/cli)(\.[cm]?js)?$/.exec(script);
  if (process.env.NODE_TEST_CONTEXT) nodeTest(script, true);
  else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.[cm]?js$/.test(script)) jest();
  else if (/\/vitest\/(vitest\.mjs|dist\/cli(-wrapper)?\.m?js)$/.test(script)) vitest();
  else if (/\/node_modules\/tap\/(bin\/run\.js|dist\/\w+\/run\.m?js)$/.test(script)) tap();
  else if (/\/node_modules\/ava\/(entrypoints\/)?cli\.[cm]?js$/.test(script)) ava();
  else if (/\/yarn(-[^/]*)?\.c?js$/.test(script)) yarn();
  else if (inMocha) mocha(inMocha[1]);
  else if (/test|spec/.test(path.relative(START, script)) && !script.includes("/node_modules/")) nodeTest(script, false);
})();
