import os
import sys


class Pins:
    """Adds the pins to pip's command line, where they go with the user's constraints and reach no other environment."""

    @staticmethod
    def find_spec(name, *_):
        if name != "pip._internal" or "ROCMUP_INSTALLING" in os.environ:
            return
        import re

        is_pip = re.search(r"(^|/)(pip[\d.]*|pip/__main__\.py)$", sys.argv[0])
        elsewhere = any(re.match("-t|--(target|prefix|root)(=|$)", word) for word in sys.argv)
        pins = os.path.join(sys.prefix, "etc", "rocmup", "constraints.txt")
        if is_pip and "install" in sys.argv and not elsewhere and os.path.exists(pins):
            sys.argv.insert(sys.argv.index("install") + 1, "--constraint=" + pins)


def drop_toolchain_variables(record):
    """The record has a digest of each variable that `rocmup set` keeps. An earlier rocmup spelled them out."""
    from binascii import b2a_base64

    kept = record.partition(' kept:="')[2].partition('"')[0]
    digests = [kept[i : i + 8] for i in range(0, len(kept), 8)]
    for name, value in list(os.environ.items()):
        digest = 0xCBF29CE484222325
        for byte in os.fsencode(name + "=" + value) if digests else b"":
            digest = (digest ^ byte) * 0x100000001B3 % 2**64
        is_spelled = name.startswith("HSA_") and ' set:%s="%s"' % (name, value) in record
        if is_spelled or b2a_base64(digest.to_bytes(8, "big")[2:]).decode().strip() in digests:
            del os.environ[name]


if "install" in getattr(sys, "argv", ["install"]):
    sys.meta_path.insert(0, Pins)
# A toolchain that is linked to this environment is the wheels' own ROCm.
record = os.environ.get("ROCMUP_APPLIED", "")
if has_own_rocm and (" kept:" in record or " set:HSA_" in record) and '="%s/lib' % sys.prefix not in record:
    drop_toolchain_variables(record)
