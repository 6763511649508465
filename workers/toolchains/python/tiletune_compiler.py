"""For recipe after recipe: imports the module, checks the calls, and compiles Triton's kernels.

Each recipe and each answer is a line of JSON on descriptor 3. What is printed is the log.
"""

import builtins
import contextlib
import dis
import inspect
import json
import os
import sys
from types import FunctionType

from tiletune_calls import Json, Refusal, explain, find_function, load_module, make_calls
from tiletune_forks import CHANNEL, CONTROL, leave_template
from tiletune_modules import UsedModules, importing_for_good

FAULT_OF_INPUT = 2
SOURCES = os.getcwd()


def check_calls(recipe: Json) -> None:
    module = load_module(SOURCES, recipe["source"], recipe["include_dirs"])
    for name in recipe["functions"]:
        find_function(module, name)
    plan = recipe.get("plan", {"setup": [], "launches": []})
    for call in make_calls(module, plan["setup"] + plan["launches"], str, recipe.get("config", {})):
        try:
            inspect.signature(call.func).bind(*call.args, **call.keywords)
        except TypeError as error:
            raise Refusal(
                f"{getattr(call.func, '__name__', 'the function')} must take its launch's "
                f"{len(call.args)} arguments, and each parameter by name: {error}"
            ) from None


def globals_used(function: FunctionType, operation: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(function) if step.opname == operation}


def undefined_names(recipe: Json) -> Json:
    """For functions that are not called here. The name may lie in a branch that is never taken."""
    module = load_module(SOURCES, recipe["source"], recipe["include_dirs"])
    for name in recipe["functions"]:
        function = find_function(module, name)
        if not inspect.isfunction(function):
            continue
        known = {*function.__globals__, *vars(builtins)}
        for other in filter(inspect.isfunction, list(function.__globals__.values())):
            known |= globals_used(other, "STORE_GLOBAL")
        for unknown in sorted(globals_used(function, "LOAD_GLOBAL") - known):
            return {"trouble": f"NameError: {name} uses '{unknown}', which is not defined"}
    return {}


def build_for_gpu(recipe: Json) -> Json:
    """Code that needs the GPU itself fails here, and is left for the runner to compile."""
    import tiletune_stand_ins
    import tiletune_triton

    tiletune_stand_ins.stand_in_for_gpu(recipe)
    try:
        check_calls(recipe)
        if "plan" not in recipe:
            return undefined_names(recipe)
        module = load_module(SOURCES, recipe["source"], recipe["include_dirs"])
        return {"kernels": tiletune_triton.compile_ahead(module, recipe)}
    except (Refusal, SyntaxError, ImportError):
        raise
    except Exception as error:
        if tiletune_triton.is_compile_error(error):
            raise
        trouble = explain(error, SOURCES)
        print("Not compiled ahead, so the runner will have to:", trouble)
        return {"trouble": trouble}


def answer(recipe: Json, modules: UsedModules) -> Json:
    built: Json = {
        key: recipe[key] for key in ("source", "include_dirs", "config") if key in recipe
    }
    try:
        if recipe["language"] == "cuda":
            built |= build_for_gpu(recipe)
        else:
            check_calls(recipe)
            built |= undefined_names(recipe)
    except (Exception, SystemExit) as error:
        print(explain(error, SOURCES))
        failure: Json = {"status": FAULT_OF_INPUT, "dependencies": modules.record()}
        if recipe["language"] == "cuda":
            import tiletune_triton

            if tiletune_triton.blames_source(error):
                failure["refusal_record"] = modules.by_path()
        return failure
    is_late = recipe["language"] == "cuda" and "plan" in recipe and "trouble" in built
    return {
        "status": 0,
        "binary": json.dumps(built),
        "dependencies": modules.by_path(),
        "not_compiled_ahead": built["trouble"] if is_late else None,
    }


def import_ahead(recipe: Json) -> bool:
    """Does what every recipe needs. A failure is met again by `answer`, which reports it."""
    with contextlib.suppress(Exception, SystemExit), importing_for_good():
        if recipe["language"] == "cuda":
            import tiletune_stand_ins
            import tiletune_triton

            tiletune_stand_ins.stand_in_for_gpu(recipe)
            tiletune_triton.hash_installation()
        load_module(SOURCES, recipe["source"], recipe["include_dirs"])
        return True
    return False


def serve(modules: UsedModules) -> None:
    with (
        open(CHANNEL, "rb", closefd=False) as recipes,
        open(CHANNEL, "wb", closefd=False) as answers,
    ):
        for number, line in enumerate(recipes):
            recipe = json.loads(line)
            if number == 0:
                is_ready = import_ahead(recipe)
                modules.by_path()  # copies inherit the digests
                if leave_template(is_ready):
                    continue  # the recipe is not this copy's
            answers.write(json.dumps(answer(recipe, modules)).encode() + b"\n")
            answers.flush()


def main() -> None:
    os.environ["TRITON_CACHE_DIR"] = os.path.join(sys.argv[1], "triton")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # only a runner may touch a GPU
    os.set_inheritable(CHANNEL, False)
    os.set_inheritable(CONTROL, False)
    serve(UsedModules())


if __name__ == "__main__":
    main()
