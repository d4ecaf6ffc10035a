"""Which of Microsoft's Fluent emoji make up each class, by code point. The choice is model-labelled."""

DEMO = {
    "animal": """1f402 1f403 1f404 1f405 1f406 1f408 1f40f 1f410 1f411 1f415 1f416 1f418 1f429 1f42a 1f42b
        1f98c 1f98f 1f992 1f993 1f999 1f99b 1f9a1 1f9a3 1f9ac 1f9ae 1face 1facf 1f40e""",
    "building": """1f3e0 1f3e1 1f3d8 1f3da 1f3db 1f3e2 1f3e3 1f3e4 1f3e5 1f3e6 1f3e8 1f3e9 1f3ea 1f3eb 1f3ec
        1f3ed 1f3ef 1f3f0 1f492 1f54c 1f54d 26ea""",
    "clock": """1f550 1f551 1f552 1f553 1f554 1f555 1f556 1f557 1f558 1f559 1f55a 1f55b 1f55c 1f55d 1f55e
        1f55f 1f560 1f561 1f562 1f563 1f564 1f565 1f566 1f567""",
    "fruit": "1f345 1f347 1f348 1f34a 1f34b 1f34d 1f34e 1f34f 1f350 1f351 1f352 1f353 1f96d 1fad0 1fad2",
    "hand": """1f446 1f447 1f448 1f449 1f44b 1f44c 1f44d 1f44e 1f590 1f596 1f918 1f919 1f91a 1f91e 1f91f 261d
        270a 270b 270c 1faf0 1faf1 1faf2 1f44c-1f3fd 1f44d-1f3fe 1f590-1f3fb 1f91f-1f3ff 270c-1f3fc
        1f446-1f3ff 1f596-1f3fd 270b-1f3fe""",
    "heart": """1f493 1f494 1f496 1f497 1f498 1f499 1f49a 1f49b 1f49c 1f49d 1f5a4 1f90d 1f90e 1f9e1 1fa75
        1fa76 1fa77 2665 2764 2763 2764-200d-1fa79""",
    "person": """1f46e 1f470 1f472 1f473 1f477 1f478 1f481 1f482 1f575 1f645 1f647 1f64b 1f64d 1f64e 1f934
        1f935 1f937 1f9b8 1f9d9 1f9dd 1f46e-1f3fe 1f477-1f3fb 1f481-1f3fd 1f64b-1f3ff 1f64d-1f3fc
        1f935-1f3fe 1f9b8-1f3fd 1f478-1f3ff 1f937-1f3fb 1f64e-1f3fe""",
    "sign": """1f170 1f171 1f17f 1f192 1f194 1f197 1f198 1f19a 1f22f 1f500 1f501 1f504 1f53c 1f6ae 1f6b0 1f6b9
        1f6bb 1f6be 1f6dc 2139 2194 2196 23e9 23ef 25b6 2648 264c 267f 2705 2733""",
    "smiley": """1f600 1f601 1f602 1f603 1f606 1f609 1f60a 1f60b 1f60d 1f60e 1f60f 1f610 1f612 1f615 1f618
        1f61b 1f61c 1f620 1f622 1f62c 1f62e 1f632 1f633 1f642 1f644 1f913 1f928 1f929 1f92a 1f97a""",
    "vehicle": """1f68c 1f68d 1f68e 1f690 1f691 1f692 1f693 1f694 1f695 1f696 1f697 1f698 1f699 1f69a 1f69b
        1f69c 1f6fa 1f6fb 1f68b 1f683 1f682""",
}
"""The ten classes of `demo` and `demo-paper`."""

TUTORIAL = {
    "book": "1f4d2 1f4d3 1f4d4 1f4d5 1f4d7 1f4d8 1f4d9 1f4da 1f4d6 1f5d2",
    "cat": "1f431 1f638 1f639 1f63a 1f63b 1f63c 1f63d 1f63e 1f63f 1f640",
    "cloud": "1f324 1f325 1f326 1f327 1f328 1f329 2601 26c5 26c8",
    "moon": "1f311 1f312 1f313 1f314 1f315 1f316 1f317 1f318 1f31a 1f31d",
}
"""Other classes, for the README's training example."""

SCENES = {
    "scene": "1f695 1f60a 1f3e3 1f34e 1f411 1f559 1f49c 1f596",
    "scene-2": "1f64b 1f197 1f690 1f42a 1f61c 1f49a",
    "scene-3": "1f3e9 1f562 1f64e-1f3fe 23e9 1f34a",
    "dataset-scene": "1f4d8 1f63a 1f325 1f313",
}
"""The objects of each example scene. No model is trained on them."""

LABEL_OF = {code: label for label, codes in (DEMO | TUTORIAL).items() for code in codes.split()}
_IN_SCENES = {code.partition("-")[0] for codes in SCENES.values() for code in codes.split()}
UNSEEN = {code for code in LABEL_OF if code.partition("-")[0] in _IN_SCENES}  # in any skin tone
