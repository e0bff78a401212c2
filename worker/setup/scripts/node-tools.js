// The part of install-tool for Node and its package managers. It runs in the sandbox, on any Node from 10.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");

const HOME = process.env.HOME;
const TOOLS = path.join(HOME, ".tools");
const IS_ARM_MAC = process.platform === "darwin" && process.arch === "arm64";
const NODE_PACKAGE = `node-${IS_ARM_MAC ? "bin-" : ""}${process.platform}-${process.arch}`;
const ALIASES = { "pnpm/pn": "pnpm", "pnpm/pnx": "pnpm dlx", "pnpm/pnpx": "pnpm dlx", "bun/bin/bunx.exe": "bun x" };
const semver = require(require.resolve("semver", { paths: [path.dirname(located("npm"))] }));

function run(program, ...args) {
  const result = spawnSync(program, args, { encoding: "utf8", maxBuffer: 1e8 });
  if (result.status === 0) return result.stdout.trim();
  const said = result.error ? result.error.message : `${result.stderr}${result.stdout}`.trim().slice(0, 1000);
  throw new Error(`\`${path.basename(program)} ${args.slice(0, 2).join(" ")}\` failed:\n${said}`);
}

function npm(...args) {
  const options = ["--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retry-maxtimeout=2000", "--fetch-retry-mintimeout=1000"];
  return run("npm", ...args, ...options, "--loglevel=error");
}

function located(program) {
  return fs.realpathSync(run("sh", "-c", `command -v ${program}`));
}

function versionOf(program) {
  try {
    return semver.clean(run(program, "--version"));
  } catch (error) {
    return null;
  }
}

function published(name) {
  return [].concat(JSON.parse(npm("view", name, "versions", "--json"))).filter((each) => semver.valid(each));
}

// Up to 26 the even majors have long-term support. From then on each has, from the end of the year that it is named for.
function ltsMajors() {
  const now = new Date();
  const majors = [];
  for (let major = 4; major < now.getFullYear() - (now.getMonth() < 10 ? 2000 : 1999); major++) {
    if (major % 2 === 0 || major > 26) majors.unshift(major);
  }
  return majors;
}

function rangeOf(name, wanted) {
  const lts = /^lts\/(?:\*|-(\d+))$/.exec(wanted);
  if (lts) return String(ltsMajors()[Number(lts[1] || 0)]);
  if (name === "yarn" && /^(berry|stable)$/.test(wanted)) return ">=2";
  if (wanted === "latest" && name === "node") return String(semver.major(semver.rsort(published(NODE_PACKAGE))[0]));
  if (wanted === "latest") return "*";
  if (semver.validRange(wanted) === null) throw new Error(`"${wanted}" is not a version or a range.`);
  return wanted || "*";
}

// The next release or else the last one before, of the same minor version if there is one, or of the same major.
function nearestTo(wanted, versions) {
  const exact = semver.coerce(wanted);
  const within = (range) => versions.filter((each) => semver.satisfies(each, range));
  const near = [within(`${exact.major}.${exact.minor}`), within(`${exact.major}`)].find((each) => each.length) || [];
  return near.length ? [semver.minSatisfying(near, `>=${exact}`) || semver.rsort(near)[0]] : [];
}

// The newest fitting release of each major version, from the highest down.
function candidates(name, range, isNearest) {
  const versions = published(name);
  const fitting = isNearest ? nearestTo(range, versions) : semver.rsort(versions.filter((each) => semver.satisfies(each, range)));
  if (!fitting.length) throw new Error(`The registry has no ${name} ${isNearest ? "near " : ""}${range}.`);
  return fitting.filter((each, at) => !at || semver.major(each) !== semver.major(fitting[at - 1]));
}

function installNode(range, isNearest) {
  const versions = candidates(NODE_PACKAGE, range, isNearest);
  // Where there is a choice, not the newest with long-term support: many projects have not caught up with that one.
  const [newest, ...older] = ltsMajors();
  const among = (majors) => versions.find((each) => majors.includes(semver.major(each)));
  const version = among(older) || among([newest]) || versions[0];
  if (version === versionOf("node")) return;
  const staging = path.join(TOOLS, "staging");
  try {
    npm("install", `${NODE_PACKAGE}@${version}`, "--global", "--ignore-scripts", "--prefix", staging);
    const fetched = path.join(staging, "lib/node_modules", NODE_PACKAGE);
    run(path.join(fetched, "bin/node"), "--version"); // it may need a C library that the image lacks
    // The sandbox's npm may not run on this Node, so it gets the major version that it is released with.
    const [, major] = [[24, 11], [18, 10], [16, 8], [0, 6]].find(([since]) => semver.major(version) >= since);
    installGlobally(`npm@${major}`);
    run("rm", "-rf", path.join(TOOLS, "node"));
    fs.renameSync(fetched, path.join(TOOLS, "node"));
    run("ln", "-sfn", "../node/bin/node", path.join(TOOLS, "bin/node"));
  } finally {
    run("rm", "-rf", staging);
  }
  console.log(`Installed node ${version}`);
}

function installGlobally(spec) {
  // pnpm and Bun put their programs in place with a script, which npm 12 does not run unasked.
  npm("install", spec, "--global", "--force", "--prefix", TOOLS, "--ignore-scripts=false", "--dangerously-allow-all-scripts");
}

function installManager(name, range, isNearest) {
  const isBerry = name === "yarn" && semver.minVersion(range).major >= 2;
  const source = isBerry ? "@yarnpkg/cli-dist" : name;
  const versions = candidates(source, source === "yarn" && range === "*" ? "1" : range, isNearest);
  const needs = (version) => npm("view", `${source}@${version}`, "engines.node") || "*";
  let version = versions.find((each) => semver.satisfies(versionOf("node"), needs(each)));
  if (!version) {
    [version] = versions;
    console.log(`${name} ${version} needs Node ${needs(version)}`);
    installNode(needs(version), false);
  }
  installGlobally(`${source}@${version}`);
  console.log(`Installed ${name} ${run(name, "--version")}`);
  if (name === "pnpm" && isNearest) {
    // Up to version 10, pnpm would otherwise try to fetch the version that package.json names.
    fs.mkdirSync(path.join(HOME, ".config/pnpm"), { recursive: true });
    fs.appendFileSync(path.join(HOME, ".config/pnpm/rc"), "manage-package-manager-versions=false\n");
  }
}

// Each ticket gets a copy of all this, in which a hard link would be one more copy of a large program.
function prune() {
  const at = (file) => path.join(TOOLS, "lib/node_modules", file);
  const isLinked = (file) => fs.existsSync(at(file)) && fs.statSync(at(file)).nlink > 1;
  for (const [alias, command] of Object.entries(ALIASES).filter(([alias]) => isLinked(alias))) {
    fs.unlinkSync(at(alias));
    fs.writeFileSync(at(alias), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  }
  if (isLinked("pnpm/pnpm")) run("rm", "-rf", at("pnpm/node_modules/@pnpm"));
  run("rm", "-rf", at("bun/node_modules"));
  const headers = path.join(TOOLS, "node/include/node/openssl/archs");
  const ours = process.platform === "linux" ? /^linux-(x86_64|aarch64)$/ : /^darwin64/;
  for (const machine of fs.existsSync(headers) ? fs.readdirSync(headers) : []) {
    if (!ours.test(machine)) run("rm", "-rf", path.join(headers, machine));
  }
}

const [name, wanted, nearest] = process.argv.slice(2);
try {
  const range = rangeOf(name, wanted);
  if (!semver.satisfies(versionOf(name), range)) {
    if (name === "node") installNode(range, Boolean(nearest));
    else installManager(name, range, Boolean(nearest));
  }
  prune();
} catch (error) {
  console.error(`install-tool: ${name} ${wanted}`.trim() + ` could not be installed. ${error.message}`);
  console.error(`Name a version that the registry has, or choose an image that has ${name}.`);
  process.exit(1);
}
