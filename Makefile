# Everything is installed into .venv and built in build/; the extension lands in python/bayesweave.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# ON compiles each layer as one unit: faster from nothing, slower after an edit. Read on configuring.
UNITY ?= OFF
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

CPP = $(shell find cpp tests bench -name '*.cpp' -o -name '*.hpp')
INSTALLED := .venv/installed-$(firstword $(shell cksum pyproject.toml))
DEFINES := CMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache) \
  CMAKE_COMPILE_WARNING_AS_ERROR=$(if $(CI),ON,OFF)
# A CMake build without Python, which is pointed to the copies of Eigen and nlohmann-json in .venv.
PLAIN := -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON $(addprefix -D,$(DEFINES)) \
  -DCMAKE_PREFIX_PATH="$$(printf '%s;' $(CURDIR)/.venv/lib/*/site-packages/cmeel.prefix \
  $(CURDIR)/.venv/lib/*/site-packages/nlohmann_json)"
CTEST := $(BIN)/ctest -j $(JOBS) --output-on-failure --no-tests=error --test-dir
ADDRESS := -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
  -D_GLIBCXX_ASSERTIONS
# Eigen's pool has fences, which GCC warns of. They order its wake-ups, and guard no data.
THREAD := -g1 -fsanitize=thread -Wno-tsan
UNITS := import json; \
  print(*sorted({unit["file"] for unit in json.load(open("build/compile_commands.json"))}))
REQUIREMENTS := import tomllib; p = tomllib.load(open("pyproject.toml", "rb")); \
  print(*p["build-system"]["requires"], *p["project"]["dependencies"], sep="\n")

.PHONY: demo test test-install test-address test-thread build build-all bench lint tidy format clean

demo: build
	$(BIN)/python -m bayesweave query waste --evidence W=industrial C=-0.9 L=1.1

# The Python tests run once for each instruction set, side by side.
test: build-all
	$(CTEST) build
	$(BIN)/python -c 'import bayesweave; print(*bayesweave.build_info()["available"], sep="\n")' \
	  | xargs -I {} -P $(JOBS) sh -c 'BAYESWEAVE_ISA={} $(BIN)/pytest -q -p no:cacheprovider \
	      > build/{}.log 2>&1; status=$$?; cat build/{}.log; exit $$status'

# Checks that the sdist holds the source. Then builds a wheel from the objects in build/, installs
# it afresh, and uses it from Python and C++.
test-install: export PYTHONPATH :=
test-install: build
	rm -rf build/try && $(PYTHON) -m venv build/try
	$(BIN)/python -c 'from scikit_build_core.build import build_sdist; build_sdist("build/try")'
	tar -xf build/try/*.tar.gz -C build/try
	for path in CMakeLists.txt LICENSE README.md cmake cpp pyproject.toml python; do \
	  diff -r -x __pycache__ -x '_core.*' $$path build/try/bayesweave-*/$$path || exit; done
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -w build/try -C build-dir=build . \
	  $(addprefix -C cmake.define.,$(DEFINES) CMAKE_UNITY_BUILD=$(UNITY)); status=$$?; \
	  rm -f build/build.ninja build/CMakeCache.txt; exit $$status
	build/try/bin/pip install --quiet build/try/*.whl
	cd build/try && bin/bayesweave query waste Mout --evidence L=1.1
	for flags in -O0 '-O2 -march=native'; do \
	  $(BIN)/cmake -S cpp/examples -B build/try/examples -G Ninja -DCMAKE_CXX_FLAGS="$$flags" \
	    -Dbayesweave_DIR="$$(build/try/bin/bayesweave cmake-dir)" \
	  && $(BIN)/cmake --build build/try/examples \
	  && $(CTEST) build/try/examples || exit; done

# AddressSanitizer and UBSan, on a plain CMake build; the examples then find its installed package.
test-address: | $(INSTALLED).test
	$(BIN)/cmake -S . -B build/address $(PLAIN) -DBAYESWEAVE_TESTS=ON -DCMAKE_CXX_FLAGS='$(ADDRESS)'
	$(BIN)/cmake --build build/address -j $(JOBS) --target tests/cpp/all
	$(CTEST) build/address/tests/cpp
	rm -rf build/address/prefix
	$(BIN)/cmake --install build/address --prefix build/address/prefix > /dev/null
	$(BIN)/cmake -S cpp/examples -B build/address/application -G Ninja \
	  -DCMAKE_PREFIX_PATH=$(CURDIR)/build/address/prefix -DCMAKE_CXX_FLAGS='$(ADDRESS)'
	$(BIN)/cmake --build build/address/application -j $(JOBS)
	$(CTEST) build/address/application

# ThreadSanitizer, on a project that takes this one by add_subdirectory.
test-thread: | $(INSTALLED).test
	$(BIN)/cmake -S tests/parent -B build/thread $(PLAIN) -DCMAKE_CXX_FLAGS='$(THREAD)'
	$(BIN)/cmake --build build/thread -j $(JOBS)
	$(CTEST) build/thread

build: build/build.ninja
	$(BIN)/cmake --build build -j $(JOBS) --target _core

build-all: build/build.ninja
	$(BIN)/cmake --build build -j $(JOBS)

bench: build
	$(BIN)/cmake --build build -j $(JOBS) --target bayesweave_bench
	$(BIN)/python -m bench

lint: build tidy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)

# Checks FILES, or all that is compiled. Two checks look at no included file, so they get a pass of
# their own in a unity build.
TIDY := xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy -p build --quiet
tidy: build/build.ninja $(INSTALLED).lint
	$(if $(FILES),echo $(FILES),$(BIN)/python -c '$(UNITS)') | $(TIDY)
ifeq ($(UNITY),ON)
	grep -lE '^ *(using [^=]*::[^=]*;|namespace \w+ =)' cpp/src/*/*.cpp cpp/bindings/*.cpp \
	  tests/cpp/*.cpp | $(TIDY) --checks='-*,misc-unused-using-decls,misc-unused-alias-decls'
endif

format: $(INSTALLED).lint
	$(BIN)/clang-format -i $(CPP)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

clean:
	rm -rf build python/bayesweave/_core.*

build/build.ninja: | $(INSTALLED).test
	$(BIN)/cmake -S . -B build -G Ninja -DBAYESWEAVE_PYTHON=ON -DBAYESWEAVE_TESTS=ON \
	  -DPython_EXECUTABLE=$(BIN)/python -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -DCMAKE_UNITY_BUILD=$(UNITY) $(addprefix -D,$(DEFINES))

$(INSTALLED).%: | $(BIN)/python
	$(BIN)/python -c '$(REQUIREMENTS)' > .venv/requirements.txt
	$(BIN)/python -m pip install --quiet -r .venv/requirements.txt --group $*
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
