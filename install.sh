#!/usr/bin/env bash
# Builds the C library, and installs it with its header, the Fortran module, and files for
# pkg-config and CMake. It needs only Rust and a C linker.
set -euo pipefail

if [ $# -eq 0 ] || [ -z "$1" ] || [[ $1 == -* ]]; then
  echo "usage: $0 PREFIX [OPTION OF CARGO, such as --offline]..." >&2
  exit 2
fi
# Before the build, so that a prefix that cannot be written costs no time.
mkdir -p "$1"/{include,lib/pkgconfig,lib/cmake/Tritonia}
prefix=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")"
source=crates/ffi

profile=${TRITONIA_PROFILE:-release}
target=${CARGO_TARGET_DIR:-target}
mkdir -p "$target"
target=$(cd "$target" && pwd)
built=$target/${profile/#dev/debug}

# The number in the name changes only if the interface ever breaks.
if [ "$(uname)" = Darwin ]; then
  extension=dylib shared=libtritonia.0.dylib naming=-install_name,@rpath/$shared
else
  extension=so shared=libtritonia.so.0 naming=-soname,$shared
fi
# The kernels do the work, so the crate that makes plans is built for size. Optimising at link time
# takes off another tenth.
cargo rustc --locked --package tritonia-ffi --lib --crate-type cdylib,staticlib --profile "$profile" \
  --target-dir "$target" --config profile.release.lto=true \
  --config 'profile.release.package.tritonia-core.opt-level="s"' "$@" -- \
  -C link-arg=-Wl,"$naming" --print native-static-libs="$built/tritonia-system-libraries"

install -m 644 "$built/libtritonia_ffi.a" "$prefix/lib/libtritonia.a"
install -m 755 "$built/libtritonia_ffi.$extension" "$prefix/lib/$shared"
ln -sf "$shared" "$prefix/lib/libtritonia.$extension"
install -m 644 "$source/include/tritonia.h" "$prefix/include"

# One file, with each module after those that it uses, suits any build system.
for part in _arrays _c _text _layers _optimisers _handles _model _calls _real32 _real64 _potential ""; do
  awk -F '"' -v folder="$source/fortran/include/" '
    /^ *include "/ { file = folder $2; while ((getline line < file) > 0) print line; close(file); next }
    { print }' "$source/fortran/src/tritonia$part.f90"
done >"$prefix/include/tritonia.f90"

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
system_libraries=$(cat "$built/tritonia-system-libraries")
fill_in() {
  sed "s|@VERSION@|$version|; s|@SHARED@|$shared|; s|@SYSTEM_LIBRARIES@|$system_libraries|" \
    "$source/package/$1" >"$prefix/lib/$2/$1"
}
fill_in tritonia.pc pkgconfig
fill_in TritoniaConfig.cmake cmake/Tritonia
fill_in TritoniaConfigVersion.cmake cmake/Tritonia

echo "Installed Tritonia $version in $prefix"
