# Source this from bash. It installs Debian's Chromium for the report's tests, and makes a missing browser a failure.

if ! dpkg -s chromium chromium-driver >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium chromium-driver
fi
export CONTEXTKIT_TEST_REQUIRE_BROWSER=1
