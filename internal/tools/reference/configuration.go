package main

import (
	"reflect"
	"strings"

	"github.com/restock/restock/internal/config"
)

// A section is a mapping in restock.yaml.
type section struct {
	// Path is empty for the top of the file.
	Path, Meaning string
	// SameAs is the path of an earlier section of this type, which has the keys.
	SameAs string
	Keys   []key
	// Repeated names the keys that an earlier section describes in the same words.
	Repeated []string
}

type key struct {
	Name, Meaning string
	Values        []string
	Required      bool
}

// configWalker describes each type, and each key, only once.
type configWalker struct {
	sections []section
	pathOf   map[reflect.Type]string
	seen     map[[2]string]bool // by name and meaning
}

func describeConfiguration() []section {
	w := configWalker{pathOf: map[reflect.Type]string{}, seen: map[[2]string]bool{}}
	w.walk(reflect.TypeFor[config.File](), section{})
	return w.sections
}

// walk adds the section of a struct, and then those of the structs in it.
func (w *configWalker) walk(t reflect.Type, s section) {
	if s.SameAs = w.pathOf[t]; s.SameAs != "" {
		w.sections = append(w.sections, s)
		return
	}
	w.pathOf[t] = s.Path
	var nested []reflect.StructField
	for field := range t.Fields() {
		k := keyOf(field)
		switch inner, _ := element(field.Type); {
		case inner.Kind() == reflect.Struct:
			nested = append(nested, field)
		case w.seen[[2]string{k.Name, k.Meaning}]:
			s.Repeated = append(s.Repeated, k.Name)
		default:
			w.seen[[2]string{k.Name, k.Meaning}] = true
			s.Keys = append(s.Keys, k)
		}
	}
	w.sections = append(w.sections, s)
	for _, field := range nested {
		k := keyOf(field)
		inner, suffix := element(field.Type)
		w.walk(inner, section{Path: strings.TrimPrefix(s.Path+"."+k.Name+suffix, "."), Meaning: k.Meaning})
	}
}

func keyOf(field reflect.StructField) key {
	name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
	return key{Name: name, Meaning: field.Tag.Get("jsonschema"), Values: strings.Fields(field.Tag.Get("enum")), Required: !optional}
}

// element returns the type inside any maps and lists, and what they add to its path.
func element(t reflect.Type) (inner reflect.Type, suffix string) {
	for {
		switch t.Kind() {
		case reflect.Map:
			suffix += ".NAME"
		case reflect.Slice:
			suffix += "[]"
		default:
			return t, suffix
		}
		t = t.Elem()
	}
}
