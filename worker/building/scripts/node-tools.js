// The part of install-tool for Node and its package managers. It runs in the sandbox, on any Node from 10.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");

const HOME = process.env.HOME;
const TOOLS = path.join(HOME, ".tools");
const IS_ARM_MAC = process.platform === "darwin" && process.arch === "arm64";
const NODE_PACKAGE = `node-${IS_ARM_MAC ? "bin-" : ""}${process.platform}-${process.arch}`;
const semver = require(require.resolve("semver", { paths: [path.dirname(located("npm"))] }));

function run(program, ...args) {
  const result = spawnSync(program, args, { encoding: "utf8", maxBuffer: 1e8 });
  if (result.status === 0) return result.stdout.trim();
  const said = result.error ? result.error.message : `${result.stderr}${result.stdout}`.trim().slice(0, 1000);
  throw new Error(`\`${path.basename(program)} ${args.slice(0, 2).join(" ")}\` failed:\n${said}`);
}

function npm(...args) {
  return run("npm", ...args, "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error");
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

// The next release of the same major version, or else the last one before.
function nearestTo(wanted, versions) {
  const exact = semver.coerce(wanted);
  const same = versions.filter((each) => semver.satisfies(each, String(exact.major)));
  return semver.minSatisfying(same, `>=${exact}`) || semver.maxSatisfying(same, "*");
}

function choose(name, range, isNearest, preferred) {
  const versions = published(name);
  const fitting = versions.filter((each) => semver.satisfies(each, range));
  const best = isNearest ? nearestTo(range, versions) : semver.maxSatisfying(fitting, preferred) || semver.rsort(fitting)[0];
  if (!best) throw new Error(`The registry has no ${name} ${isNearest ? "near " : ""}${range}.`);
  return best;
}

function link(target, name) {
  fs.mkdirSync(path.dirname(name), { recursive: true });
  run("ln", "-sfn", target.startsWith(TOOLS) ? path.relative(path.dirname(name), target) : target, name);
}

function installNode(range, isNearest) {
  const version = choose(NODE_PACKAGE, range, isNearest, ltsMajors().join("||"));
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
    link(path.join(TOOLS, "node/bin/node"), path.join(TOOLS, "bin/node"));
  } finally {
    run("rm", "-rf", staging);
  }
  console.log(`Installed node ${version}`);
}

function installGlobally(spec) {
  npm("install", spec, "--global", "--force", "--prefix", TOOLS);
}

function installManager(name, range, isNearest) {
  const isBerry = name === "yarn" && semver.minVersion(range).major >= 2;
  const source = isBerry ? "@yarnpkg/cli-dist" : name;
  const version = choose(source, range, isNearest, name === "yarn" && !isBerry ? "1" : "*");
  const needs = npm("view", `${source}@${version}`, "engines.node");
  if (needs && !semver.satisfies(versionOf("node"), needs)) {
    console.log(`${name} ${version} needs Node ${needs}`);
    installNode(needs, false);
  }
  installGlobally(`${source}@${version}`);
  console.log(`Installed ${name} ${run(name, "--version")}`);
  if (name === "pnpm" && isNearest) {
    // Up to version 10, pnpm would otherwise try to fetch the version that package.json names.
    fs.mkdirSync(path.join(HOME, ".config/pnpm"), { recursive: true });
    fs.appendFileSync(path.join(HOME, ".config/pnpm/rc"), "manage-package-manager-versions=false\n");
  }
}

// To build an add-on, node-gyp downloads Node's headers from a site that set-up cannot reach, unless it has them.
function offerHeaders() {
  const headers = path.join(located("node"), "../../include");
  if (!fs.existsSync(path.join(headers, "node/node.h"))) return;
  const cache = path.join(HOME, ".cache/node-gyp", versionOf("node"));
  link(headers, path.join(cache, "include"));
  fs.writeFileSync(path.join(cache, "installVersion"), "99\n");
}

const [name, wanted, nearest] = process.argv.slice(2);
try {
  const range = rangeOf(name, wanted);
  if (!semver.satisfies(versionOf(name), range)) {
    if (name === "node") installNode(range, Boolean(nearest));
    else installManager(name, range, Boolean(nearest));
  }
  offerHeaders();
} catch (error) {
  console.error(`install-tool: ${name} ${wanted}`.trim() + ` could not be installed. ${error.message}`);
  console.error(`Name a version that the registry has, or choose an image that has ${name}.`);
  process.exit(1);
}
