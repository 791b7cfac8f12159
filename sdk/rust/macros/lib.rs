//! The `#[tool]` and `#[dynamic_tools]` attributes. Use them through `witfold-sdk`.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, FnArg, Ident, ItemFn, Lit, Meta, Token, Type, parse_macro_input};

/// The options whose value is a type.
const TYPED_OPTIONS: [&str; 3] = ["context", "suspend", "resume"];

/// Makes a function a tool. Its doc comment is the description, and its types give the schemas.
///
/// Each option, `name` or `name = value`, is a method of `witfold_sdk::Declaration`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Punctuated::<MethodCall, Token![,]>::parse_terminated);
    let function = parse_macro_input!(function as ItemFn);
    let registration = register(&function, options).unwrap_or_else(Error::into_compile_error);
    quote!(#function #registration).into()
}

/// Marks the one function, `fn(Context) -> Result<Vec<DynamicTool>>`, that lists a caller's further tools.
///
/// It takes the options of `#[tool]`. They apply to each tool, and hold all that those tools request.
#[proc_macro_attribute]
pub fn dynamic_tools(options: TokenStream, function: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Punctuated::<MethodCall, Token![,]>::parse_terminated);
    let function = parse_macro_input!(function as ItemFn);
    let (ident, options) = (&function.sig.ident, options.into_iter().map(|option| option.0));
    quote! {
        #function
        ::witfold_sdk::inventory::submit! {
            ::witfold_sdk::DynamicRegistration { options: |tool| tool #(#options)*, tools: #ident }
        }
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use ::witfold_sdk::{DynamicProvider, dynamic_bindings};
            dynamic_bindings::export_dynamic!(DynamicProvider with_types_in dynamic_bindings);
        };
    }
    .into()
}

/// One option, as a call on the declaration.
struct MethodCall(proc_macro2::TokenStream);

impl Parse for MethodCall {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let name: Ident = input.parse()?;
        Ok(Self(if input.parse::<Option<Token![=]>>()?.is_none() {
            quote!(.#name())
        } else if TYPED_OPTIONS.iter().any(|typed| name == typed) {
            let value: Type = input.parse()?;
            quote!(.#name::<#value>())
        } else {
            let value: Expr = input.parse()?;
            quote!(.#name(#value))
        }))
    }
}

fn register(function: &ItemFn, options: Punctuated<MethodCall, Token![,]>) -> syn::Result<proc_macro2::TokenStream> {
    let (signature, ident) = (&function.sig, &function.sig.ident);
    if signature.asyncness.is_some() {
        return Err(Error::new_spanned(signature.asyncness, "a tool is an ordinary function; remove `async`"));
    }
    let description = doc_comment(function);
    if description.is_empty() {
        return Err(Error::new_spanned(ident, "a tool needs a doc comment, which tells the model when to use it"));
    }
    let handler = match signature.inputs.iter().map(is_context).collect::<Vec<_>>()[..] {
        [] => quote!(|_: ::witfold_sdk::NoInput, _| #ident()),
        [true] => quote!(|_: ::witfold_sdk::NoInput, context| #ident(context)),
        [false] => quote!(|input, _| #ident(input)),
        [false, true] => quote!(#ident),
        _ => {
            return Err(Error::new_spanned(
                &signature.inputs,
                "a tool takes one input struct and then a `Context`, each optional",
            ));
        }
    };
    let (name, options) = (ident.unraw().to_string(), options.into_iter().map(|option| option.0));
    Ok(quote! {
        ::witfold_sdk::inventory::submit! {
            ::witfold_sdk::Registration {
                name: #name,
                declare: || ::witfold_sdk::Declaration::of(#description, #handler) #(#options)*,
                run: |input| ::witfold_sdk::run(input, #handler),
            }
        }
    })
}

fn is_context(parameter: &FnArg) -> bool {
    let FnArg::Typed(parameter) = parameter else { return false };
    matches!(&*parameter.ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Context"))
}

fn doc_comment(function: &ItemFn) -> String {
    let lines = function.attrs.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect::<Vec<_>>().join("\n").trim().into()
}
