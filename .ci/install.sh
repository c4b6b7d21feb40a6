# shellcheck shell=bash
# Installs what is missing: Debian packages system-wide, other tools under the user's cache.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/driftgate-ci
export PATH=$tools/bin:$tools/uv/bin:$tools/actionlint/bin:$PATH
actionlint_version=1.7.12

have() { command -v "$1" >/dev/null; }

apt_install() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing $* with apt-get" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >/dev/null
}

need_uv() {
  uv --version >/dev/null 2>&1 && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ca-certificates
  python3 -m venv --clear "$tools/uv"
  "$tools/uv/bin/pip" install --quiet uv
}

need_chromium() {
  if have chromium || have chromium-browser || have google-chrome; then
    return
  elif grep -qs '^ID=debian' /etc/os-release; then
    apt_install chromium fonts-dejavu-core
  else # Ubuntu's package is a snap, and other systems have no apt-get
    uv run --group test playwright install --with-deps chromium
  fi
}

need_actionlint() {
  if have actionlint; then
    return
  elif have micromamba; then
    micromamba create --quiet --yes --prefix "$tools/actionlint" --channel conda-forge \
      "actionlint=$actionlint_version"
  elif have go; then
    GOBIN=$tools/bin go install "github.com/rhysd/actionlint/cmd/actionlint@v$actionlint_version"
  else
    echo "Debian has no actionlint: install it, or micromamba or go to fetch it" >&2
    return 1
  fi
}
