// Installs this checkout's locked dependencies outside the workspace, and starts `driftgate action`.
// It is a Node action because GitHub gives the cache's and the artifacts' token to no `run:` step.
"use strict";

const { spawn } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const SOURCE = path.dirname(__dirname);
const NO_VERDICT = 2;
// The runner sends SIGINT, then SIGTERM, and kills this process 2.5 s after that.
const GRACE_MS = 2000;
// The job's choices for its own Python project. Settings for the network and caches are kept.
const OF_THE_JOB = /^(INPUT_|ACTIONS_|PYTHON|VIRTUAL_ENV$|CONDA_PREFIX$|PIP_(USER|PREFIX|REQUIRE|CONSTRAINT))/;
const KEPT_FOR_UV = /^UV_(CACHE_DIR|HTTP_|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|OFFLINE|PYTHON_(INSTALL_|DOWNLOADS))/;

let child = null;
let cancelled = false;

function run(program, args, options) {
  return new Promise((resolve, reject) => {
    if (cancelled) throw new Error("the job was cancelled");
    child = spawn(program, args, options);
    child.on("error", reject);
    child.on("exit", (code) => resolve(code ?? NO_VERDICT));
  });
}

async function runInstaller(program, args, variables = {}) {
  const kept = Object.entries(process.env).filter(([name]) =>
    name.startsWith("UV_") ? KEPT_FOR_UV.test(name) : !OF_THE_JOB.test(name),
  );
  const env = { ...Object.fromEntries(kept), ...variables };
  if (await run(program, args, { cwd: SOURCE, env, stdio: ["ignore", "inherit", "inherit"] })) {
    throw new Error(
      `${path.basename(program)} failed, as the log above shows. ` +
        "The job needs to reach Python's package index, and uv or pip",
    );
  }
}

function onPath(name) {
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  return folders.map((folder) => path.join(folder, name)).find(fs.existsSync);
}

async function installUv(folder) {
  const python = onPath("python3");
  if (!python) {
    throw new Error("the job has neither uv nor Python. Add astral-sh/setup-uv before this step");
  }
  const lock = fs.readFileSync(path.join(SOURCE, "uv.lock"), "utf8");
  const [entry, version] = lock.match(/^name = "uv"\nversion = "(.+?)"[^]*?^\]/m);
  const hashes = entry.match(/sha256:[0-9a-f]+/g).map((hash) => `--hash=${hash}`);
  const requirements = path.join(folder, "uv.txt");
  fs.writeFileSync(requirements, `uv==${version} ${hashes.join(" ")}\n`);
  const target = path.join(folder, "uv");
  await runInstaller(
    python,
    ["-m", "pip", "install", "--quiet", "--no-compile", "--target", target, "-r", requirements],
    { PIP_DISABLE_PIP_VERSION_CHECK: "1", PIP_ROOT_USER_ACTION: "ignore" },
  );
  return path.join(target, "bin", "uv");
}

/** Installs driftgate, unless an earlier step of the job has, and returns its Python. */
async function install() {
  const id = createHash("sha256").update(SOURCE).digest("hex").slice(0, 12);
  const folder = path.join(process.env.RUNNER_TEMP || os.tmpdir(), `driftgate-${id}`);
  const environment = path.join(folder, "environment");
  const finished = path.join(folder, "installed");
  if (!fs.existsSync(finished)) {
    fs.mkdirSync(folder, { recursive: true });
    await runInstaller(
      onPath("uv") ?? (await installUv(folder)),
      ["sync", "--quiet", "--frozen", "--no-config", "--no-default-groups", "--no-install-project"],
      { UV_PROJECT_ENVIRONMENT: environment },
    );
    // driftgate is pure Python, so a copy installs it, with no build tool that the lock lacks.
    const lib = path.join(environment, "lib");
    const target = path.join(lib, fs.readdirSync(lib)[0], "site-packages", "driftgate");
    const source = path.join(SOURCE, "src", "driftgate");
    fs.cpSync(source, target, { recursive: true, preserveTimestamps: true });
    // driftgate installs its extra from this lock file, when a suite needs `meaning`.
    for (const name of ["pyproject.toml", "uv.lock"]) {
      fs.cpSync(path.join(SOURCE, name), path.join(environment, "locked", name));
    }
    fs.writeFileSync(finished, "");
  }
  return path.join(environment, "bin", "python");
}

async function main() {
  if (process.platform === "win32") throw new Error("it needs a Linux or macOS runner");
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, () => {
      cancelled = true;
      child?.kill(signal);
      if (signal === "SIGTERM") setTimeout(() => child?.kill("SIGKILL"), GRACE_MS);
    });
  }
  // With -I, the job's PYTHONPATH reaches the user's code and not driftgate.
  const args = ["-I", "-m", "driftgate", "action", "--host"];
  return run(await install(), args, { stdio: ["pipe", "inherit", "inherit"] });
}

main().then(process.exit, (error) => {
  const message = `cannot start driftgate: ${error.message}`;
  console.log(`::error title=driftgate::${message.replaceAll("%", "%25").replaceAll("\n", "%0A")}`);
  if (process.env.GITHUB_OUTPUT) fs.appendFileSync(process.env.GITHUB_OUTPUT, "verdict=error\n");
  process.exit(NO_VERDICT);
});
