# These stand in for pushenv, which Environment Modules lacks before 5.1, and
# which loses the earlier value in a swap. On unloading, setenv unsets, and
# leaves its value in env for the module that is swapped in: hence the "".
proc has {name} { expr {[info exists ::env($name)] && $::env($name) ne ""} }
proc replace-value {name value} {
    if {![module-info mode remove]} {
        if {[has $name]} { setenv ROCMUP_SAVED_$name $::env($name) }
        setenv $name $value
        return
    }
    setenv $name ""
    if {[has ROCMUP_SAVED_$name]} {
        unsetenv $name $::env(ROCMUP_SAVED_$name)
        setenv ROCMUP_SAVED_$name ""
    }
}
proc default-value {name value} {
    if {[module-info mode remove]} {
        if {[has ROCMUP_SET_$name]} { setenv $name ""; setenv ROCMUP_SET_$name "" }
    } elseif {![has $name]} {
        setenv $name $value
        setenv ROCMUP_SET_$name 1
    }
}
