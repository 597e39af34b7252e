"""Ask/tell optimisers and the search driver. Independent of speech and of classifiers."""

from slidcli.options import Registry

ALL_FEATURES_METHOD = "all"  # the `select.method` value that disables feature selection
DEFAULT_SEARCH_METHOD = "seeded_hs"

MASK_OPTIMISERS = Registry(
    __name__,
    {
        DEFAULT_SEARCH_METHOD: "seeded_harmony:SeededHarmonySearch",
        "hs_nmr": "hs_nmr:HsNmr",
        "hs": "harmony:HarmonySearch",
        "random": "baselines:RandomSearch",
        ALL_FEATURES_METHOD: "baselines:AllFeatures",
        "bga": "genetic:GeneticAlgorithm",
        "bpso": "particle_swarm:ParticleSwarm",
        "bgsa": "gravitational:GravitationalSearch",
        "bcs": "cuckoo:CuckooSearch",
        "bdfa": "dragonfly:Dragonfly",
        "bffa": "firefly:Firefly",
        "bba": "bat:Bat",
        "bgwo": "grey_wolf:GreyWolf",
        "bwo": "whale:Whale",
        "bnmr": "mole_rat:MoleRat",
        "bmfo": "moth_flame:MothFlame",
        "balo": "ant_lion:AntLion",
        "bkha": "krill:Krill",
        "abbsf": "sailfish:Sailfish",
        "rths": "ring_harmony:RingHarmony",
        "group_ga": "group_genetic:GroupGeneticAlgorithm",
    },
)

POINT_OPTIMISERS = Registry(
    __name__,
    {
        "mbo": "monarch:Monarch",
        "ombo": "monarch:OppositionMonarch",
        "cmbo": "monarch:CauchyMonarch",
        "mmbo": "monarch:MutatedMonarch",
        "goa": "grasshopper:Grasshopper",
        "random": "baselines:RandomPointSearch",
        "grid": "baselines:GridSearch",
    },
)
