# Each target first installs what it lacks. `make build CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug` passes options.
BUILD_DIR ?= build
JOBS ?= $(shell nproc)
# A test of graphs watches the GPU's free memory, so beside a GPU the tests run one at a time.
PYTEST_FLAGS ?= $(if $(shell command -v nvidia-smi),,-n 2 --dist loadfile)

.PHONY: build test test-python demo lint format configure triton

build: configure
	cmake --build $(BUILD_DIR) -j $(JOBS) --target swell_programs

test: triton configure
	cmake --build $(BUILD_DIR) -j $(JOBS)
	ctest --test-dir $(BUILD_DIR) -j $(JOBS) --output-on-failure --no-tests=error
	$(MAKE) test-python

test-python: build
	@BUILD_DIR=$(BUILD_DIR) scripts/install-deps.sh torch
	PYTHONDONTWRITEBYTECODE= PYTHONPATH=$(abspath $(BUILD_DIR))/python \
	  $(BUILD_DIR)/test-env/bin/python -m pytest -q -n $(JOBS) --dist loadfile $(PYTEST_FLAGS)

demo: build
	@scripts/install-deps.sh demo
	BUILD_DIR=$(BUILD_DIR) scripts/demo.sh

lint:
	BUILD_DIR=$(BUILD_DIR) JOBS=$(JOBS) scripts/lint.sh $(FILES)

format:
	BUILD_DIR=$(BUILD_DIR) scripts/lint.sh --format $(FILES)

configure:
	@scripts/install-deps.sh build
	@scripts/install-deps.sh amd || echo "Building without LLVM 22, and so without AMD's chips." >&2
	@BUILD_DIR=$(BUILD_DIR) scripts/install-deps.sh module || echo "Building without the Python package." >&2
	cmake -S . -B $(BUILD_DIR) -G Ninja $(CMAKE_FLAGS)

triton:
	@BUILD_DIR=$(BUILD_DIR) scripts/install-deps.sh triton || echo "The tests of Triton's kernels will be skipped." >&2
