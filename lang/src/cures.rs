//! Macros whose names are cures. rustc words some errors itself, and adds only which macro one comes from.

/// Compiles only if the name is still a variable's.
#[doc(hidden)]
#[macro_export]
macro_rules! an_import_hides_this_variable_so_rename_it {
    ($variable:ident) => {
        let _ = &raw const ($variable);
    };
}

/// Compiles only if no `macro_rules!` in scope is called `matches`.
#[doc(hidden)]
#[macro_export]
macro_rules! device_code_takes_matches_from_std_so_rename_yours {
    () => {{
        use ::core::matches;
        {
            use matches as _;
        }
    }};
}

/// Defines an exported `#[device]` macro.
#[doc(hidden)]
#[macro_export]
macro_rules! in_its_own_crate_call_this_macro_with_no_path {
    ($(#[$($attribute:tt)*])* macro_rules! $name:ident $rules:tt) => {
        $(#[$($attribute)*])*
        macro_rules! $name $rules
    };
}
