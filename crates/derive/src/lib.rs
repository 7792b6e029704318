//! `#[derive(Module)]`, which `tritonia::nn` exports and documents.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Field, Fields, Member, Result, parse_macro_input,
    parse_quote,
};

/// Implements `Module` by visiting each field under its name. `#[module(skip)]` leaves one out.
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// A struct, or one variant of an enum.
struct Case<'a> {
    path: TokenStream,
    fields: Vec<(Member, &'a Field)>,
}

impl<'a> Case<'a> {
    fn new(path: TokenStream, all: &'a Fields) -> Result<Self> {
        let mut fields = Vec::new();
        for (member, field) in all.members().zip(all) {
            if !has_option(&field.attrs, "skip")? {
                fields.push((member, field));
            }
        }
        Ok(Self { path, fields })
    }

    /// The pattern that binds the fields, and their names there.
    fn pattern(&self) -> (TokenStream, Vec<Ident>) {
        let (path, members) = (&self.path, self.fields.iter().map(|(member, _)| member));
        let bindings: Vec<_> = (0..self.fields.len()).map(|i| format_ident!("field_{i}")).collect();
        (quote!(#path { #(#members: #bindings,)* .. }), bindings)
    }

    /// The match arm that says whether all fields are pure.
    fn purity(&self) -> TokenStream {
        let (pattern, bindings) = self.pattern();
        quote!(#pattern => true #(&& ::tritonia::nn::Module::is_pure(#bindings))*,)
    }

    /// The match arm that hands each field to the function `visit`.
    fn arm(&self, visit: &str) -> TokenStream {
        let (pattern, bindings) = self.pattern();
        let calls = self.fields.iter().zip(&bindings).map(|((member, field), binding)| {
            let name = match member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(position) => position.index.to_string(),
            };
            // The span makes the compiler point at a field that is not a module.
            let (visit, ty) = (format_ident!("{visit}"), &field.ty);
            let function = quote_spanned!(ty.span()=> ::tritonia::nn::#visit::<#ty>);
            quote!(#function(#name, #binding, visitor);)
        });
        quote!(#pattern => { #(#calls)* })
    }
}

/// Whether the attributes hold `#[module(option)]`, which is the only one in their place.
fn has_option(attributes: &[Attribute], option: &str) -> Result<bool> {
    let mut found = false;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("module")) {
        attribute.parse_nested_meta(|given| {
            found = given.path.is_ident(option);
            if found {
                Ok(())
            } else {
                Err(given.error(format_args!("the only option is `{option}`")))
            }
        })?;
    }
    Ok(found)
}

fn expand(input: DeriveInput) -> Result<TokenStream> {
    let cases = match &input.data {
        Data::Struct(data) => vec![Case::new(quote!(Self), &data.fields)?],
        Data::Enum(data) => (data.variants.iter())
            .map(|variant| {
                let name = &variant.ident;
                Case::new(quote!(Self::#name), &variant.fields)
            })
            .collect::<Result<_>>()?,
        Data::Union(_) => return Err(Error::new(input.ident.span(), "a union cannot be a module")),
    };
    let mut generics = input.generics.clone();
    if generics.type_params().next().is_some() {
        for (_, Field { ty, .. }) in cases.iter().flat_map(|case| &case.fields) {
            generics.make_where_clause().predicates.push(parse_quote!(#ty: ::tritonia::nn::Module));
        }
    }
    let (name, (parameters, arguments, bounds)) = (&input.ident, generics.split_for_impl());
    let reading = cases.iter().map(|case| case.arm("visit_child"));
    let writing = cases.iter().map(|case| case.arm("visit_child_mut"));
    // Tritonia's own layers say with `#[module(pure)]` that their code does nothing but record.
    let is_pure = has_option(&input.attrs, "pure").unwrap_or(false).then(|| {
        let arms = cases.iter().map(Case::purity);
        quote!(fn is_pure(&self) -> bool { match self { #(#arms)* } })
    });
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::tritonia::nn::Module for #name #arguments #bounds {
            fn visit(&self, visitor: &mut dyn FnMut(&str, &::tritonia::nn::Param)) {
                match self { #(#reading)* }
            }

            fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut ::tritonia::nn::Param)) {
                match self { #(#writing)* }
            }

            #is_pure
        }
    })
}
