#!/usr/bin/env bash
# Builds the C library, and installs it with its header, the Fortran module, and files for
# pkg-config and CMake. It needs only Rust and a C linker.
set -euo pipefail

if [ $# -eq 0 ] || [ -z "$1" ] || [[ $1 == -* ]]; then
  echo "usage: $0 PREFIX [OPTION OF CARGO, such as --offline or --target TRIPLE]..." >&2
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

platform=${CARGO_BUILD_TARGET:-}
previous=
for option in "$@"; do
  if [ "$previous" = --target ] || [[ $option == --target=* ]]; then platform=${option#--target=}; fi
  previous=$option
done
platform=${platform:-$(rustc --print host-tuple)}

# The number in the name changes only if the interface ever breaks.
if [[ $platform == *-apple-* ]]; then
  extension=dylib shared=libtritonia.0.dylib naming=-install_name,@rpath/$shared
else
  extension=so shared=libtritonia.so.0 naming=-soname,$shared
fi
needs=$target/tritonia-system-libraries-$(basename "$platform")
report=$(cargo rustc --locked --package tritonia-ffi --lib --crate-type cdylib,staticlib \
  --profile "$profile" --target-dir "$target" --message-format json-render-diagnostics \
  "$@" -- -C link-arg=-Wl,"$naming" --print native-static-libs="$needs")

# Options, the environment and cargo's own settings all move its files, so it must say where they are.
built() {
  local files
  files=$(grep -o "\"[^\"]*/libtritonia_ffi\.$1\"" <<<"$report" | tr -d '"')
  if [ ! -f "$files" ]; then
    echo "$0: nothing is installed, since cargo has not built exactly one libtritonia_ffi.$1" >&2
    echo "Give one target, of Linux or macOS, that has shared libraries." >&2
    return 1
  fi
  echo "$files"
}
static_file=$(built a)
shared_file=$(built "$extension")

install -m 644 "$static_file" "$prefix/lib/libtritonia.a"
install -m 755 "$shared_file" "$prefix/lib/$shared"
ln -sf "$shared" "$prefix/lib/libtritonia.$extension"
install -m 644 "$source/include/tritonia.h" "$prefix/include"

# One file, with each module after those that it uses, suits any build system.
for part in _arrays _c _text _sequence _layers _1d _2d _3d _graph_layers _operator_layers _graph _optimisers \
  _tensor _operators _left32 _left64 _elementary _reductions _shapes _windows _linalg _derivatives _solvers \
  _tensors _handles _model _calls _traced _jobs _real32 _real64 _vector _device _files _potential ""; do
  awk -F '"' -v folder="$source/fortran/include/" '
    /^ *include "/ { file = folder $2; while ((getline line < file) > 0) print line; close(file); next }
    { print }' "$source/fortran/src/tritonia$part.f90"
done >"$prefix/include/tritonia.f90"

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
system_libraries=$(cat "$needs")
fill_in() {
  sed "s|@VERSION@|$version|; s|@SHARED@|$shared|; s|@SYSTEM_LIBRARIES@|$system_libraries|" \
    "$source/package/$1" >"$prefix/lib/$2/$1"
}
fill_in tritonia.pc pkgconfig
fill_in TritoniaConfig.cmake cmake/Tritonia
fill_in TritoniaConfigVersion.cmake cmake/Tritonia

echo "Installed Tritonia $version in $prefix"
