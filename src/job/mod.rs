mod mapping;
mod remap;
mod rules;
