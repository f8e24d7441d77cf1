"""Which module defines which built-ins, so that a program loads only those that it uses."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from ppl.interpreter.builtins import defer, lookup
from ppl.library import distributions, written

# Each module, and what it defines: global names, namespaces (`Math`) or methods (`string#`).
MODULES: dict[str, str] = {
    "ppl.interpreter.intrinsics": "apply",
    "ppl.library.lists": """first second third fourth secondLast last rest most cons snoc zip
        everyOther remove sum product error _ util Math.sum ad.scalar.sum array#toReversed
        $items $upTo $indices $compress $reversed $best $sortedByKeys""",
    "ppl.library.mathematics": "Math ad",
    "ppl.library.console": "print display console util",
    "ppl.library.json_text": "JSON $stringify $parse",
    "ppl.library.arrays": "Array array# string#at _ $arrayFrom $sortedAsText $overwrite",
    "ppl.library.objects": "Object object# extend rows _",
    "ppl.library.lodash.collections": """_ $isGuarded $list $places $combine $operands $grouped
        $firstsOfRuns $ordered $insertionPoint $extreme""",
    "ppl.library.strings": "String string#",
    "ppl.library.numbers": "Number number# Boolean isNaN isFinite parseFloat parseInt _ util",
    "ppl.library.lodash.language": "_ util $resembles",
    "ppl.library.lodash.paths": "_",
    "ppl.library.regex": "RegExp regex# string# %regex $matches $substitute",
    "ppl.library.lodash.words": "_",
    "ppl.library.tensors": """Vector Matrix Tensor zeros ones idMatrix oneHot dims concat T tensor#
        ad util sigmoid tanh softplus relu softmax squishToProbSimplex""",
    "ppl.library.matrices": "dot T tensor# ad",
    "ppl.library.environment": """assert Date _top _ util Draw loadImage physics editor wpEditor
        webpplEval eval require process window document""",
    "ppl.library.viz": "viz vizPrint",
    "ppl.library.files": "readCSV readJSON json csv",
    "ppl.inference.infer": "Infer",
    "ppl.inference.memo": "$newMem $memKey $memHas $memGet $memSet $cacheHas $cacheGet dp query",
    "ppl.inference.particles.guides": "$followsGuides",
    "ppl.inference.variational.optimise": "Optimize",
    "ppl.inference.variational.parameters": """param getParams setParams getParamsId setParamsId
        setFreshParamsId""",
    "ppl.library.probability": """sample factor condition observe %observeEqual %define isMissing
        flip uniformDraw Math.random MAP entropy distribution# $mean $values $average
        $swapInfinities dists $elements $gaps $filledIn""",
}

for module, names in MODULES.items():
    for name in names.split():
        defer(name, partial(import_module, module))
distributions.install()
written.install()
defer("dp", partial(lookup, "dp.cache"))  # A namespace with all its members in the prelude.
